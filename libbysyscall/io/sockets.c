// SPDX-License-Identifier: MIT
/* Which sockets we manage, from when they are made to when they are shared or closed. */
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/stat.h>

#include "sockets.h"

/* Examining a descriptor takes a few syscalls, which a short life would not repay. */
#define CALLS_BEFORE_EXAMINING 4
#define CALLS_OF_ONE_REQUEST 4

bool has_stopped;

/* Kept across fork, as the registrations are. */
static unsigned int socket_limit;

/* The pid that called vfork(). Its child shares all this memory, but not the descriptors. */
static THREAD_LOCAL long vforked_from;

static bool is_active(void)
{
	if (!(LOAD(io_modes) & MODE_TRACK_SOCKETS))
		return false;
	if (vforked_from && vforked_from == sys(SYS_getpid))
		vforked_from = 0;
	return !vforked_from;
}

void sockets_raise_limit(unsigned int fd)
{
	raise_limit(&socket_limit, fd + 1);
}

/* With this limit, a socket refuses bytes that its buffer has room for. */
static bool limits_unsent_bytes(int fd)
{
	static int by_default = -1;
	char text[16] = "";

	if (LOAD(by_default) < 0) {
		long file = sys(SYS_openat, AT_FDCWD, "/proc/sys/net/ipv4/tcp_notsent_lowat",
				O_RDONLY | O_CLOEXEC);

		/* No limit is 4294967295 and a newline. */
		STORE(by_default, file >= 0 && sys(SYS_read, file, text, sizeof(text)) < 10);
		sys(SYS_close, file);
	}
	return LOAD(by_default) || option_of(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT) > 0;
}

static enum standing examine(struct socket *socket, int fd)
{
	struct stat file = { .st_mode = 0 };
	int type, family;

	if (!may_use_new_syscalls())
		return STANDING_PLAIN;
	if (socket->standing != STANDING_OWN &&
	    (sys(SYS_fstat, fd, &file) || !S_ISSOCK(file.st_mode)))
		return S_ISREG(file.st_mode) ? STANDING_FILE : STANDING_PLAIN;
	socket->is_nonblocking = sys(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK;
	/* The state is the first byte. */
	if (socket->standing == STANDING_OWN && socket->is_nonblocking &&
	    (LOAD(io_modes) & (MODE_COALESCE | MODE_BATCH)) &&
	    (uint8_t)option_of(fd, IPPROTO_TCP, TCP_INFO) == TCP_ESTABLISHED &&
	    !has_awkward_option(fd, false)) {
		socket->credit = limits_unsent_bytes(fd) ? NO_CREDIT : 0;
		return STANDING_STREAM;
	}
	if (!(LOAD(io_modes) & MODE_UDP) || registrations[fd].is_tangled)
		return STANDING_PLAIN;
	type = option_of(fd, SOL_SOCKET, SO_TYPE);
	family = option_of(fd, SOL_SOCKET, SO_DOMAIN);
	socket->is_udp =
		type == SOCK_DGRAM && option_of(fd, SOL_SOCKET, SO_PROTOCOL) == IPPROTO_UDP;
	return (type == SOCK_DGRAM || type == SOCK_RAW) &&
			       (family == AF_INET || family == AF_INET6 || family == AF_PACKET) &&
			       !has_awkward_option(fd, socket->is_udp)
		       ? STANDING_DATAGRAM
		       : STANDING_PLAIN;
}

static bool is_managed(const struct socket *socket)
{
	return socket->standing == STANDING_STREAM || socket->standing == STANDING_DATAGRAM;
}

/* Flushes it, makes the kernel's state what the program believes, and gives it a new standing. */
static void let_go(unsigned int fd, enum standing standing)
{
	struct socket *socket = &shared->sockets[fd];
	struct loop *loop = socket->loop;
	bool locked = loop && loop_lock(loop);

	if (loop && (socket->entry || socket->peek || socket->standing == STANDING_DATAGRAM ||
		     loop->held == (int)fd + 1))
		queue_flush(loop, !locked);
	if (socket->is_corked)
		sys(SYS_setsockopt, fd, IPPROTO_TCP, TCP_CORK, &(int){ 1 }, sizeof(int));
	socket->is_corked = socket->owns_cork = false;
	socket->is_unpushed = socket->has_pushed = socket->is_split = false;
	if (socket->calls_seen > 0)
		socket->calls_seen = 0;
	socket->standing = standing;
	if (loop)
		loop_unlock(loop, locked);
}

struct socket *socket_claim(int fd)
{
	struct socket *socket = (unsigned int)fd < MOST_SOCKETS ? &shared->sockets[fd] : NULL;
	struct loop *loop = loop_own();

	if (likely(socket && is_managed(socket) && socket->loop == loop && !vforked_from))
		return socket;
	if (!is_active())
		return NULL;
	if (socket && is_managed(socket)) {
		let_go(fd, STANDING_PLAIN); /* two threads use it */
	} else if (socket && socket->standing <= STANDING_OWN &&
		   (loop || (LOAD(io_modes) & MODE_UDP)) &&
		   ++socket->calls_seen >= CALLS_BEFORE_EXAMINING) {
		enum standing standing = examine(socket, fd);

		sockets_raise_limit(fd);
		if (standing == STANDING_DATAGRAM)
			loop = loop_create();
		if (socket->has_read_ahead ? socket->loop != loop : !(socket->loop = loop))
			standing = standing == STANDING_FILE ? standing : STANDING_PLAIN;
		socket->standing = standing;
		if (is_managed(socket))
			return socket;
	}
	/* The call may block, or reach one of our sockets by another name. */
	if (!socket || !(socket->standing == STANDING_FILE ||
			 (socket->standing == STANDING_OWN && socket->is_nonblocking)))
		loop_settle(loop);
	return NULL;
}

bool socket_take_error(int fd, ssize_t *result)
{
	int *error = (unsigned int)fd < MOST_SOCKETS ? &shared->sockets[fd].error : NULL;

	if (!error || likely(!LOAD(*error)))
		return false;
	*result = with_errno(-__atomic_exchange_n(error, 0, __ATOMIC_RELAXED));
	return *result;
}

void socket_closing(unsigned int fd)
{
	struct socket *socket;
	struct loop *loop;
	bool locked;

	if (!is_active() || fd >= MOST_SOCKETS)
		return;
	socket = &shared->sockets[fd];
	if (fd >= LOAD(socket_limit)) {
		if (socket->calls_seen)
			socket->calls_seen = 0;
		return registration_closing(fd);
	}
	socket->is_corked = false;
	let_go(fd, STANDING_UNKNOWN);
	/* A thread that forks may be bequeathing its inbox. */
	loop = registrations[fd].inbox ? socket->loop : NULL;
	locked = loop && loop_lock(loop);
	*socket = (struct socket){ 0 };
	registration_closing(fd);
	loop_unlock(loop, locked);
}

unsigned int sockets_limit(void)
{
	return is_active() ? LOAD(socket_limit) : 0;
}

void socket_created(int fd, bool is_nonblocking, bool is_accepted)
{
	if (!is_active() || (unsigned int)fd >= MOST_SOCKETS)
		return;
	socket_closing(fd);
	sockets_raise_limit(fd);
	shared->sockets[fd].is_nonblocking = is_nonblocking;
	shared->sockets[fd].calls_seen = is_accepted ? -CALLS_OF_ONE_REQUEST : 0;
	shared->sockets[fd].is_unshared = true;
	shared->sockets[fd].standing = STANDING_OWN;
}

void socket_arrived(unsigned int fd)
{
	if (!(LOAD(io_modes) & MODE_UDP) || !is_active() || fd >= MOST_SOCKETS)
		return;
	socket_closing(fd);
	inherit((int)fd);
}

void socket_escaping(unsigned int fd)
{
	if (is_active() && fd < MOST_SOCKETS && shared->sockets[fd].standing != STANDING_FILE) {
		sockets_raise_limit(fd);
		let_go(fd, STANDING_PLAIN);
	}
}

void socket_sharing(unsigned int fd)
{
	socket_escaping(fd);
	if (fd < sockets_limit())
		bequeath((int)fd, false);
}

void socket_changing(unsigned int fd)
{
	if (fd < sockets_limit() &&
	    (is_managed(&shared->sockets[fd]) || shared->sockets[fd].standing == STANDING_OWN)) {
		let_go(fd, shared->sockets[fd].standing == STANDING_DATAGRAM ? STANDING_UNKNOWN
									     : STANDING_OWN);
		shared->sockets[fd].is_nonblocking = false;
	}
}

void thread_blocking(void)
{
	if (is_active())
		loop_settle(loop_own());
}

void process_ending(void)
{
	for (int i = 0; i < MOST_LOOPS && is_active(); i++)
		if (LOAD(shared->loops[i].owner))
			loop_settle(&shared->loops[i]);
}

/* Two processes that peeked at one stream would both see its bytes. */
static void let_streams_go(void)
{
	process_ending();
	for (unsigned int fd = 0; fd < sockets_limit(); fd++)
		if (shared->sockets[fd].standing == STANDING_STREAM ||
		    shared->sockets[fd].standing == STANDING_OWN)
			let_go(fd, shared->sockets[fd].standing == STANDING_OWN ? STANDING_UNKNOWN
										: STANDING_PLAIN);
}

static void share_all(bool by_exec)
{
	let_streams_go();
	for (unsigned int fd = 0; fd < sockets_limit(); fd++)
		bequeath((int)fd, by_exec);
}

void process_sharing(bool by_vfork)
{
	share_all(false);
	if (by_vfork && is_active())
		vforked_from = sys(SYS_getpid);
}

void process_replacing(void)
{
	share_all(true);
}

/* Also at exit, since other destructors may write after ours. */
__attribute__((destructor)) static void stop_holding(void)
{
	if (!is_active())
		return;
	__atomic_store_n(&has_stopped, true, __ATOMIC_SEQ_CST);
	loops_synchronise();
	let_streams_go();
}

void sockets_stop(void)
{
	if (LOAD(has_stopped) || !is_active())
		return;
	stop_holding();
	watchdog_await_end();
}
