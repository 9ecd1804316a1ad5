/* SPDX-License-Identifier: MIT */
/* local: a hot connection on this host moves its bytes through memory. internal.h has the protocol.
 */
#ifndef BYSYSCALL_IO_LOCAL_H
#define BYSYSCALL_IO_LOCAL_H

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include "io/socket/socket.h"

#pragma GCC visibility push(hidden)

#define READABLE (POLLIN | POLLRDNORM)

/* choice.c */
#define CALLS_BETWEEN_LOOKS 32

/* Counts a call. A race loses a count, and nothing else. */
static inline bool local_look_is_due(struct socket *socket)
{
	const unsigned int calls = LOAD(socket->calls_since_look);

	if (calls < CALLS_BETWEEN_LOOKS && mode_is_on(MODE_LOCAL))
		STORE(socket->calls_since_look, calls + 1);
	return calls == CALLS_BETWEEN_LOOKS;
}

/* Whether the socket is hot, is this process's alone, and has a peer with the mode. */
bool local_look(struct socket *socket, int fd);
/* Forgets how often it has looked in vain. */
void local_start_afresh(int fd);
/* Makes @fd ours, if our parent has left it to us alone. */
void local_claim_bequest(int fd);
/* Why the socket has no link, or NULL. */
const char *local_reason(int fd);

/* transfers.c */
extern const struct socket_type local_type;
bool local_start(struct socket *socket, int fd);

static inline bool local_manages(int fd)
{
	return (socket_state(fd) & SOCKET_MANAGED) && LOAD(socket_find(fd)->is_linked);
}

/* The result of a receive that must block. Its caller waits, holding nothing, and tries again. */
#define MUST_WAIT (-EINPROGRESS)

/* The call has returned, whoever made it. */
void local_transferred(int fd);
/* The socket's flags or time-outs may change. Returns false if it must be released for that. */
bool local_configuring(int fd);
bool local_tolerates_option(int level, int name);
/* Whether a write must leave a reset for a read to report, as a Unix socket does. */
bool local_saves_error_for_read(int fd);
/* What FIONREAD should give. */
int local_unread(int fd);

/* links.c */
extern struct locals *locals;
bool local_prepare(void);

static inline bool local_is_prepared(void)
{
	return locals;
}

/* ending.c */
/* Hands the socket to the kernel, with all its unread bytes, if this mode has it. */
void local_release(int fd);
/* Sends no more through memory. Returns false if the mode does not have the socket. */
bool local_end(int fd);
/* The program is about to close @fd, or with @is_gone has done so unseen. */
void local_closing(int fd, bool is_gone);
/* The program has come to this number, so ours must be out of its way. */
void local_reaching(int fd);

/* sets.c */
void local_registering(int fd, int set);
void local_registered(int fd, int set, const struct epoll_event *event);
/* If @fd is an epoll set, it may now be waited on in ways that we do not follow. */
void local_bypassing(int fd);

/* Not FD_ISSET(), since sets may be longer than FD_SETSIZE. */
#define WORD_OF(set, fd) ((unsigned long *)(set))[(fd) / 64]
#define BIT_OF(fd) (1UL << (fd) % 64)

static const struct timespec no_time;

/* waits.c and epoll.c. Each of these returns false to leave the call to libc. */
struct wait {
	const struct timespec *timeout;
	const sigset_t *mask;
	int result; /* as libc's */
	/* From its first sleep. */
	bool has_slept, is_over;
	uint64_t start;
	struct signal_counts signals;
	/* A read's. */
	struct timespec limit;
	bool restarts;
};

bool local_poll(struct wait *wait, struct pollfd *fds, unsigned int count);
bool local_select(struct wait *wait, int limit, fd_set *sets[3]);
bool local_epoll(struct wait *wait, int set, struct epoll_event *events, int room);
struct timespec wait_time_left(const struct wait *wait);
/* For a receive that gave MUST_WAIT. Returns zero, or the error that ends the call. */
long local_await(struct wait *wait, struct transfer *transfer);

#pragma GCC visibility pop

#endif
