/* SPDX-License-Identifier: MIT */
/* An event loop that can wait in each of the usual ways, and sockets on loopback. */
#ifndef BYSYSCALL_TEST_LOOP_H
#define BYSYSCALL_TEST_LOOP_H

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>

#include "../../support/test.h"

#define IO(modes) .start = STOPPED, .prefix = "LD_PRELOAD= bysyscall run --io " modes " --"
#define MOST_WATCHED 32

/* Far longer than any wait that something is going to end. */
#define STALL_MILLISECONDS 60000

enum style {
	LEVEL,
	EDGE,
	ONE_SHOT,
	POLL,
	SELECT,
	STYLES
};

struct waiter {
	enum style style;
	int epoll, count;
	struct pollfd fds[MOST_WATCHED];
};

/* Call it again after each event, for ONE_SHOT's sake. No events, no interest. */
static inline void waiter_want(struct waiter *waiter, int index, int fd, short events)
{
	static const uint32_t flags[] = {
		[EDGE] = EPOLLET, [ONE_SHOT] = EPOLLONESHOT, [SELECT] = 0
	};
	struct epoll_event event = { events | flags[waiter->style], { .u32 = index } };
	bool is_new = index == waiter->count;

	if (!waiter->epoll)
		waiter->epoll = epoll_create1(0);
	if (waiter->style < POLL &&
	    (is_new || waiter->style == ONE_SHOT || events != waiter->fds[index].events))
		CHECK_OK(epoll_ctl(waiter->epoll,
				   is_new   ? EPOLL_CTL_ADD
				   : events ? EPOLL_CTL_MOD
					    : EPOLL_CTL_DEL,
				   fd, &event));
	waiter->count += is_new;
	waiter->fds[index] = (struct pollfd){ events ? fd : -1, events, 0 };
}

static inline void wait_by_select(struct waiter *waiter)
{
	fd_set reads, writes;

	FD_ZERO(&reads);
	FD_ZERO(&writes);
	for (struct pollfd *each = waiter->fds; each < waiter->fds + waiter->count; each++) {
		if (each->events & POLLIN)
			FD_SET(each->fd, &reads);
		if (each->events & POLLOUT)
			FD_SET(each->fd, &writes);
	}
	CHECK(select(FD_SETSIZE, &reads, &writes, NULL,
		     &(struct timeval){ .tv_sec = STALL_MILLISECONDS / 1000 }) > 0);
	for (struct pollfd *each = waiter->fds; each < waiter->fds + waiter->count; each++)
		each->revents = each->fd >= 0 &&
				(FD_ISSET(each->fd, &reads) || FD_ISSET(each->fd, &writes));
}

/* Leaves revents nonzero for those that are ready. */
static inline void waiter_wait(struct waiter *waiter)
{
	struct epoll_event events[MOST_WATCHED];
	int count;

	if (waiter->style == SELECT)
		return wait_by_select(waiter);
	if (waiter->style == POLL) {
		CHECK(poll(waiter->fds, waiter->count, STALL_MILLISECONDS) > 0);
		return;
	}
	count = epoll_wait(waiter->epoll, events, MOST_WATCHED, STALL_MILLISECONDS);
	CHECK(count > 0);
	for (int i = 0; i < waiter->count; i++)
		waiter->fds[i].revents = 0;
	while (count--)
		waiter->fds[events[count].data.u32].revents = 1;
}

static inline int bound_socket(int type, struct sockaddr_in *name)
{
	int fd = socket(AF_INET, type, 0);

	*name = (struct sockaddr_in){ .sin_family = AF_INET,
				      .sin_addr = { htonl(INADDR_LOOPBACK) } };
	CHECK_OK(bind(fd, name, sizeof(*name)));
	CHECK_OK(getsockname(fd, name, &(socklen_t){ sizeof(*name) }));
	return fd;
}

static inline uint32_t queued_memory(int fd)
{
	uint32_t memory[SK_MEMINFO_VARS] = { 0 };

	CHECK_OK(sys(SYS_getsockopt, fd, SOL_SOCKET, SO_MEMINFO, memory,
		     &(socklen_t){ sizeof(memory) }));
	return memory[SK_MEMINFO_RMEM_ALLOC];
}

/* Loopback may leave a datagram to ksoftirqd, so this waits for it. Nobody else may read @to. */
static inline void deliver(int from, int to, const struct sockaddr_in *name, const void *bytes,
			   size_t size)
{
	uint32_t before = queued_memory(to);

	CHECK_EQ(sys(SYS_sendto, from, bytes, size, 0, name, sizeof(*name)), size);
	for (int waited = 0; queued_memory(to) == before; waited++) {
		CHECK(waited < STALL_MILLISECONDS);
		sys(SYS_nanosleep, &(struct timespec){ .tv_nsec = 1000000 }, NULL);
	}
}

/* The library never hears of the peer, so use only sys() on it. A @buffer of 0 is the default. */
static inline int connect_pair(int *peer, int buffer)
{
	struct sockaddr_in name;
	int listener = bound_socket(SOCK_STREAM, &name), one = 1, fd;

	*peer = (int)sys(SYS_socket, AF_INET, SOCK_STREAM, 0);
	if (buffer) {
		setsockopt(listener, SOL_SOCKET, SO_SNDBUF, &buffer, sizeof(buffer));
		sys(SYS_setsockopt, *peer, SOL_SOCKET, SO_RCVBUF, &buffer, sizeof(buffer));
	}
	setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &one, sizeof(one));
	sys(SYS_setsockopt, *peer, IPPROTO_TCP, TCP_NODELAY, &one, sizeof(one));
	CHECK(!listen(listener, 1) && !sys(SYS_connect, *peer, &name, sizeof(name)));
	fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK);
	close(listener);
	return fd;
}

static inline bool becomes_readable(int fd, long milliseconds)
{
	struct pollfd one = { fd, POLLIN, 0 };
	struct timespec time = { milliseconds / 1000, milliseconds % 1000 * 1000000 };

	return sys(SYS_ppoll, &one, 1, &time) == 1;
}

static inline void forbid(int number, unsigned int action)
{
	struct sock_filter code[] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
				      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
				      BPF_STMT(BPF_RET | BPF_K, action),
				      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW) };

	CHECK_OK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
			 (&(struct sock_fprog){ ARRAY_SIZE(code), code })));
}

#endif
