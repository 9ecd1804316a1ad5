// SPDX-License-Identifier: MIT
/* One end of the connections: how it begins and ends, and its loop of steps. */
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent.h"

int side, sockets[CONNECTIONS][2], sets[2], file, conduit[2];
volatile sig_atomic_t broken_pipes;
char *bytes;

struct step step;
struct half *own, *peer;

void fail(enum verdict verdict, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (!board->verdict)
		/* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized) */
		vsnprintf(board->complaint, sizeof(board->complaint), format, arguments);
	va_end(arguments);
	board->verdict = board->verdict ?: verdict;
	_exit(EXIT_FAILURE);
}

void expect_same(const char *what, long ours, long twins)
{
	if (ours != twins)
		fail(DIFFERENT, "%s: %ld (%#lx), but natively %ld (%#lx)", what, ours, ours, twins,
		     twins);
}

void step_configure(void)
{
	static const int options[][3] = { { SOL_TCP, TCP_NODELAY, 1 },
					  { SOL_SOCKET, SO_KEEPALIVE, 1 },
					  { SOL_TCP, TCP_QUICKACK, 1 },
					  { SOL_TCP, TCP_CORK, 0 } };
	static const int unserved[3] = { SOL_SOCKET, SO_RCVLOWAT, 1 };
	const int *option = step.variant % 19 ? options[step.variant % 4] : unserved;

	for (int which = 0; which < 2; which++) {
		CALL(setsockopt, setsockopt, fd_of(which), option[0], option[1], &option[2],
		     sizeof(int));
		CALL(fcntl, fcntl, fd_of(which), F_SETFL, O_NONBLOCK);
	}
}

/* Long enough for unread bytes to be taken back, and now and then for links to end. */
void step_nap(void)
{
	usleep(step.variant % 64 ? 25000 : 600000);
}

void step_disturb(void)
{
	if (step.variant % 3 == 0)
		read_in_child(-1, 0);
	else if (step.variant % 3 == 1)
		syscall(SYS_setuid, getuid());
	else
		syscall(SYS_close_range, LAST_DESCRIPTOR, ~0U, 0);
}

void step_shutdown(void)
{
	const int how = step.variant % 4 ? SHUT_WR : SHUT_RDWR;
	const long result = result_of(shutdown(fd_of(OURS), how));
	const long twins = sys(SYS_shutdown, fd_of(TWIN), how);

	if (!peer_was_killed())
		expect_same("the result", result, twins);
	own->is_shut = true;
}

void step_close(void)
{
	close(fd_of(OURS));
	sys(SYS_close, fd_of(TWIN));
	sockets[step.connection][OURS] = sockets[step.connection][TWIN] = -1;
	own->is_closed = true;
}

void step_exit(void)
{
	exit(EXIT_SUCCESS);
}

void step_kill(void)
{
	fail(WRONG, "the driver does that");
}

static void open_sockets(const int listeners[2])
{
	for (int i = 0; i < 2 * CONNECTIONS; i++) {
		const int which = i % 2;
		const struct sockaddr_in6 *name = &board->addresses[which];
		const long fd = side ? CALL(accept4, accept4, listeners[which], NULL, NULL, 0)
				     : CALL(socket, socket, name->sin6_family, SOCK_STREAM, 0);

		if (fd < 0 || (!side && CALL(connect, connect, (int)fd, name, sizeof(*name))))
			fail(WRONG, "cannot connect");
		sys(SYS_setsockopt, fd, SOL_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
		/* fuller-buffer: MOST_UNREAD must leave it writable, in writes of any size. */
		if (is_unix())
			sys(SYS_setsockopt, fd, SOL_SOCKET, SO_SNDBUFFORCE, &(int){ 1 << 20 },
			    sizeof(int));
		sys(SYS_fcntl, fd, F_SETFL, O_NONBLOCK);
		sockets[i / 2][which] = (int)fd;
	}
}

/* As a server does that forks for each connection. */
static void leave_to_child(void)
{
	const pid_t parent = getpid();

	if (fork()) {
		for (int i = 0; i < 2 * CONNECTIONS; i++)
			close(sockets[i / 2][i % 2]);
		_exit(EXIT_SUCCESS);
	}
	while (getppid() == parent)
		usleep(100);
}

/* A FIN, too, may wait for the congestion window. */
static void await_ends(void)
{
	for (int i = 0; i < 2 * CONNECTIONS; i++) {
		const struct half *other = &board->halves[!side][i / 2];
		struct pollfd entry = { sockets[i / 2][i % 2], POLLRDHUP, 0 };

		if (entry.fd >= 0 && (other->is_closed || other->is_shut))
			sys(SYS_ppoll, &entry, 1, (&(struct timespec){ 0, 500000000 }), NULL);
	}
}

static void count_broken_pipe(int signal)
{
	(void)signal;
	broken_pipes++;
}

void run_agent(int own_side, const int listeners[2], bool forks, int orders, int replies)
{
#define STEP_FUNCTION(name, weight) step_##name,
	static void (*const functions[])(void) = { FOR_EACH_STEP(STEP_FUNCTION) };
	char byte = 0;

	side = own_side;
	bytes = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	mprotect(bytes, getpagesize(), PROT_NONE);
	bytes += getpagesize();
	signal(SIGPIPE, count_broken_pipe);
	open_sockets(listeners);
	if (side && forks)
		leave_to_child();
	board->pids[side] = getpid();
	sets[OURS] = epoll_create1(0);
	sets[TWIN] = epoll_create1(0);
	file = memfd_create("file", 0);
	if (pipe(conduit))
		fail(WRONG, "no pipe");
	while (sys(SYS_write, replies, &byte, 1) == 1 && sys(SYS_read, orders, &byte, 1) == 1) {
		step = board->step;
		own = &board->halves[side][step.connection];
		peer = &board->halves[!side][step.connection];
		await_ends();
		if (!own->is_closed || step.kind == STEP_exit)
			functions[step.kind]();
	}
	_exit(EXIT_SUCCESS);
}
