// SPDX-License-Identifier: MIT
/* A bad count or pointer gets the kernel's error, and harms nothing that is queued. */
#include <limits.h>
#include <sys/uio.h>

#include "at_work.h"

/* Volatile, so that the compiler does not refuse them first. */
static volatile long minus_one = -1, too_many = IOV_MAX + 1;
static void *volatile bad;

static char byte;
static struct iovec good_part = { &byte, 1 };
static struct pollfd entry;

#define BAD_PART (&(struct iovec){ bad, 1 })
#define HUGE_PART (&(struct iovec){ &byte, minus_one })
#define MESSAGE(parts, count) (&(struct msghdr){ .msg_iov = (parts), .msg_iovlen = (count) })

/* clang-format off */
#define FOR_EACH_MISTAKE(X) \
	X(poll(&entry, minus_one, 0), EINVAL) \
	X(ppoll(&entry, minus_one, &(struct timespec){ 0 }, NULL), EINVAL) \
	X(poll(bad, 1, 0), EFAULT) \
	X(select(minus_one, NULL, NULL, NULL, &(struct timeval){ 0 }), EINVAL) \
	X(select(fd + 1, bad, NULL, NULL, &(struct timeval){ 0 }), EFAULT) \
	X(epoll_wait(epoll_create1(0), bad, minus_one, 0), EINVAL) \
	X(epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, fd, bad), EFAULT) \
	X(write(fd, bad, 1), EFAULT) \
	X(send(fd, bad, 1, 0), EFAULT) \
	X(writev(fd, bad, 1), EFAULT) \
	X(writev(fd, BAD_PART, 1), EFAULT) \
	X(writev(fd, HUGE_PART, 1), EINVAL) \
	X(writev(fd, &good_part, minus_one), EINVAL) \
	X(writev(fd, &good_part, too_many), EINVAL) \
	X(sendto(fd, &byte, 1, 0, (struct sockaddr *)bad, sizeof(udp.name)), EFAULT) \
	X(sendto(fd, &byte, 1, 0, &udp.client_names[0], minus_one), EINVAL) \
	X(sendmsg(fd, bad, 0), EFAULT) \
	X(sendmsg(fd, MESSAGE(bad, 1), 0), EFAULT) \
	X(sendmsg(fd, MESSAGE(&good_part, too_many), 0), EMSGSIZE) \
	X(sendmmsg(fd, bad, 1, 0), EFAULT) \
	X(read(fd, bad, 1), EFAULT) \
	X(readv(fd, bad, 1), EFAULT) \
	X(readv(fd, BAD_PART, 1), EFAULT) \
	X(readv(fd, &good_part, minus_one), EINVAL) \
	X(recvfrom(fd, &byte, 1, 0, &(struct sockaddr){ 0 }, bad), EFAULT) \
	X(recvfrom(fd, &byte, 1, 0, &(struct sockaddr){ 0 }, &(socklen_t){ minus_one }), EINVAL) \
	X(recvmsg(fd, bad, 0), EFAULT) \
	X(recvmsg(fd, MESSAGE(&good_part, too_many), 0), EMSGSIZE) \
	X(recvmmsg(fd, bad, 1, 0, NULL), EFAULT) \
	X(setsockopt(fd, SOL_SOCKET, SO_SNDBUF, bad, sizeof(int)), EFAULT) \
	X(getsockopt(fd, SOL_SOCKET, SO_ERROR, &(int){ 0 }, bad), EFAULT) \
	X(ioctl(fd, FIONREAD, bad), EFAULT)
/* clang-format on */

#define ONE(call, error) 1,
#define MISTAKES sizeof((char[]){ FOR_EACH_MISTAKE(ONE) })

static void make_mistake(int fd, size_t row)
{
	size_t each = 0;

	bad = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	entry = (struct pollfd){ fd, POLLIN, 0 };
#define MAKE_MISTAKE(call, error) \
	if (row == each++)        \
		CHECK_FAILS(call, error);
	FOR_EACH_MISTAKE(MAKE_MISTAKE)
}

/* Each socket has input that was peeked at, and output that is queued. */
static void peek_and_queue(void)
{
	for (long began = milliseconds_now(); has_time_left(began);) {
		struct spy_cell *cell;

		start_queued();
		end_turn();
		expect_answers();
		for (int i = 0; i < CONNECTIONS; i++)
			CHECK(sys(SYS_write, peers[i], "qq", 2) == 2 &&
			      becomes_readable(fds[i], STALL_MILLISECONDS));
		waiter_wait(&waiter);
		cell = spy_begin();
		for (int i = 0; i < CONNECTIONS; i++)
			CHECK(read(fds[i], &byte, 1) == 1 && write(fds[i], "a", 1) == 1);
		if (!spy_end(cell))
			return;
		disconnect_all();
	}
}

TEST(bad_arguments_on_a_batched_socket_get_the_kernels_errors, IO("coalesce,batch"))
{
	for (size_t row = 0; row < MISTAKES; row++)
		CHECK_IN_CHILD((peek_and_queue(), make_mistake(fds[0], row), expect_answers()),
			       row);
}

static void make_mistake_on_udp(size_t row)
{
	open_udp();
	udp.clients[1] = udp.clients[0];
	CHECK_OK(connect(udp.server, &udp.client_names[0], sizeof(udp.name)));
	CHECK(replies_get_queued(TURNS));
	deliver(udp.clients[0], udp.server, &udp.name, "q", 1);
	make_mistake(udp.server, row);
	expect_replies();
}

TEST(bad_arguments_on_a_udp_socket_get_the_kernels_errors, IO("udp"))
{
	for (size_t row = 0; row < MISTAKES; row++)
		CHECK_IN_CHILD(make_mistake_on_udp(row), row);
}
