// SPDX-License-Identifier: MIT
/* Links for Unix streams. The flags are the low bits of SO_RCVBUF, which such a socket ignores. */
#include <fcntl.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <poll.h>
#include <sys/stat.h>

#include "io/tcp/tcp.h"
#include "transport.h"

#ifndef SO_PASSPIDFD
#define SO_PASSPIDFD 76
#endif

#define ALL_FLAGS (FLAG_WILLING | FLAG_BOUND | FLAG_BEAT)
#define LOW_BYTE 0xffU
#define SIGNATURE 0xa8U /* the rest of that byte */
#define NO_COOKIE UINT64_MAX

static bool is_awkward(int fd)
{
	return has_awkward_option(fd, SOL_SOCKET) || option_get(fd, SOL_SOCKET, SO_PASSCRED) > 0 ||
	       option_get(fd, SOL_SOCKET, SO_PASSSEC) > 0 ||
	       option_get(fd, SOL_SOCKET, SO_PASSPIDFD) > 0;
}

/* The kernel keeps twice what it is given. */
static unsigned int flags_in(uint32_t buffer_size)
{
	return (buffer_size / 2 & LOW_BYTE & ~ALL_FLAGS) == SIGNATURE ? buffer_size / 2 & ALL_FLAGS
								      : 0;
}

static void set_flag(int fd, enum flag flag, bool is_on)
{
	const uint32_t size = option_get(fd, SOL_SOCKET, SO_RCVBUF);
	const unsigned int flags = is_on ? flags_in(size) | flag : flags_in(size) & ~flag;

	if (flags != flags_in(size))
		option_set(fd, SOL_SOCKET, SO_RCVBUF,
			   (int)((size / 2 & ~LOW_BYTE) | SIGNATURE | flags));
}

struct end {
	uint32_t inode, peers_inode, owner;
	struct peer shown;
};

static const char *ask_about(int fd, struct end *end)
{
	const struct unix_diag_req query = {
		.sdiag_family = AF_UNIX,
		.udiag_ino = end->inode,
		.udiag_show = UDIAG_SHOW_PEER | UDIAG_SHOW_UID | UDIAG_SHOW_MEMINFO,
		.udiag_cookie = { end->shown.cookie, end->shown.cookie >> 32 }
	};
	struct diag_reply reply;
	const struct unix_diag_msg *found = (const void *)reply.words;
	const char *why = diag_ask(fd, &query, sizeof(query), &reply);
	const uint32_t *peer = diag_attribute(&reply, sizeof(*found), UNIX_DIAG_PEER);
	const uint32_t *owner = diag_attribute(&reply, sizeof(*found), UNIX_DIAG_UID);
	const uint32_t *memory = diag_attribute(&reply, sizeof(*found), UNIX_DIAG_MEMINFO);
	const uint8_t *shutdown = diag_attribute(&reply, sizeof(*found), UNIX_DIAG_SHUTDOWN);

	if (why || !peer || !owner || !memory || !shutdown || *shutdown)
		return why ?: NOT_SHOWN;
	*end = (struct end){ end->inode,
			     *peer,
			     *owner,
			     { diag_cookie(found->udiag_cookie),
			       flags_in(memory[SK_MEMINFO_RCVBUF]) } };
	return NULL;
}

/* Inode numbers wrap, so with patience a stranger could make a pair that has both of ours. */
static bool has_expected_owner(int fd, const struct end *own, const struct end *other)
{
	struct ucred maker = { .uid = own->owner };

	sys(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &maker, &(socklen_t){ sizeof(maker) });
	return other->owner == maker.uid || other->owner == own->owner;
}

static const char *ask_about_peer(int fd, struct peer *peer)
{
	struct end own = { .shown.cookie = socket_cookie(fd) };
	struct end other = { .shown.cookie = NO_COOKIE };
	struct stat file = { 0 };
	const char *why;

	sys(SYS_fstat, fd, &file);
	own.inode = file.st_ino;
	why = ask_about(fd, &own);
	other.inode = own.peers_inode;
	if (why || (why = ask_about(fd, &other)) || other.peers_inode != own.inode)
		return why ?: NOT_SHOWN;
	*peer = other.shown;
	return has_expected_owner(fd, &own, &other)
		       ? NULL
		       : "the other end is neither this user's, nor that of the one who listened";
}

/* The kernel counts nothing, so this counts the reads that have emptied the socket. */
static uint64_t count_input(int fd, uint64_t last)
{
	(void)fd;
	return last + 1;
}

static bool has_more_input(int fd, uint64_t count, bool was_sent)
{
	(void)count;
	return was_sent || queued_input(fd);
}

/* Output is charged to its writer until it is read. */
static bool is_output_read(int fd, uint64_t count)
{
	(void)count;
	return !queued_output(fd);
}

/* The socket is empty, and takes this much as one packet. Had it had them, a close would reset. */
static void send_whole(int fd, const char *bytes, size_t size, bool is_wanted)
{
	const long sent = sys(SYS_sendto, fd, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL, NULL, 0);
	struct pollfd entry = { fd, 0, 0 };

	(void)is_wanted;
	if (sent == (long)size)
		return;
	/* Nothing may follow a gap. */
	if (sent != -EPIPE)
		sys(SYS_shutdown, fd, SHUT_RDWR);
	/* A peer that has only stopped reading may still write. */
	if (sys(SYS_ppoll, &entry, 1, &(struct timespec){ 0 }, NULL, 0))
		stream_fail(fd, -ECONNRESET);
}

/*
 * A Unix socket never connects again, so another takes its number. A socketpair() would give the
 * peer's bytes our own credentials. TCP has none.
 */
static void refill(int fd, const char *bytes, size_t size)
{
	const long other = sys(SYS_socket, AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	sys(SYS_fcntl, other, F_SETFL, sys(SYS_fcntl, fd, F_GETFL));
	if (sys(SYS_dup3, other, fd, sys(SYS_fcntl, fd, F_GETFD) ? O_CLOEXEC : 0) < 0)
		stream_fail(fd, -ECONNRESET);
	else
		tcp_transport.refill(fd, bytes, size);
	sys(SYS_close, other);
}

const struct transport unix_transport = { is_awkward,	  ask_about_peer, set_flag,   count_input,
					  has_more_input, is_output_read, send_whole, refill };
