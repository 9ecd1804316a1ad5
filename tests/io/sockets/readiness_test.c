// SPDX-License-Identifier: MIT
/* No input is hidden from a program that waits for it. */
#include <linux/sockios.h>
#include <sys/eventfd.h>
#include <sys/time.h>

#include "at_work.h"

static void send_around_a_mark(int index)
{
	CHECK(sys(SYS_write, peers[index], "abcd", 4) == 4 &&
	      sys(SYS_sendto, peers[index], "!", 1, MSG_OOB) == 1 &&
	      sys(SYS_write, peers[index], "efg", 3) == 3);
	CHECK_EQ(sys(SYS_ppoll, (&(struct pollfd){ fds[index], POLLPRI, 0 }), 1, NULL), 1);
}

/* Returns whether the bytes before the mark came from a peek. */
static bool read_around_marks(int is_inline)
{
	const char *wanted = is_inline ? "abcd!efg" : "abcdefg";
	char got[CONNECTIONS][64] = { "" };
	struct spy_cell *cell;
	bool is_peeked;

	connect_all();
	for (int i = 0; i < CONNECTIONS; i++)
		CHECK_OK(setsockopt(fds[i], SOL_SOCKET, SO_OOBINLINE, &is_inline, sizeof(int)));
	CHECK(gets_queued(TURNS));
	end_turn();
	expect_answers();
	for (int i = 0; i < CONNECTIONS; i++)
		send_around_a_mark(i);
	waiter_wait(&waiter);
	cell = spy_begin();
	for (int i = 0; i < CONNECTIONS; i++)
		CHECK_EQ(read(fds[i], got[i], 32), 4);
	is_peeked = !spy_end(cell);
	for (int i = 0; i < CONNECTIONS; i++) {
		while (read(fds[i], got[i] + strlen(got[i]), 32) > 0)
			continue;
		CHECK_EQ(errno, EAGAIN);
	}
	for (int i = 0; i < CONNECTIONS; i++)
		while (strcmp(got[i], wanted) != 0) {
			/* Only what was still on its way may be left, and that makes an edge. */
			waiter_wait(&waiter);
			for (int j = i; j < CONNECTIONS; j++)
				while (read(fds[j], got[j] + strlen(got[j]), 32) > 0)
					continue;
		}
	disconnect_all();
	return is_peeked;
}

TEST(an_edge_triggered_reader_gets_the_bytes_beyond_an_urgent_mark, IO("coalesce,batch"))
{
	waiter.style = EDGE;
	for (int is_inline = 0; is_inline < 2; is_inline++)
		for (int round = 0; !read_around_marks(is_inline); round++)
			CHECK_THAT(round, <, 100);
}

/* sockatmark() makes its own syscall, which the library does not see. */
TEST(sockatmark_agrees_with_what_has_been_read, IO("batch"))
{
	for (int round = 0; round < 5; round++) {
		char got[32];

		start_queued();
		end_turn();
		for (int i = 0; i < CONNECTIONS; i++)
			send_around_a_mark(i);
		waiter_wait(&waiter);
		CHECK_EQ(sockatmark(fds[0]), 0);
		CHECK_EQ(read(fds[0], got, sizeof(got)), 4);
		CHECK_EQ(sockatmark(fds[0]), 1);
		disconnect_all();
	}
}

#define BACKLOG 35

static void send_backlog(void)
{
	for (int i = 0; i < BACKLOG; i++)
		deliver(udp.clients[0], udp.server, &udp.name, &i, sizeof(i));
}

static void expect_request(int number)
{
	int got = -1;

	CHECK_EQ(recv(udp.server, &got, sizeof(got), 0), sizeof(got));
	CHECK_EQ(got, number);
}

TEST(datagrams_are_reported_to_a_wait_for_one_event_beside_a_busy_descriptor, IO("udp"))
{
	int epoll = epoll_create1(0), busy = eventfd(1, 0), received = 0;
	struct epoll_event event;

	start_queued_replies();
	CHECK_OK(epoll_ctl(epoll, EPOLL_CTL_ADD, busy, &(struct epoll_event){ EPOLLIN, { 0 } }));
	CHECK_OK(epoll_ctl(epoll, EPOLL_CTL_ADD, udp.server,
			   &(struct epoll_event){ EPOLLIN, { .fd = udp.server } }));
	send_backlog();
	for (int waits = 0; received < BACKLOG; waits++) {
		CHECK_THAT(waits, <=, 2 * BACKLOG);
		CHECK_EQ(epoll_wait(epoll, &event, 1, 0), 1);
		if (event.data.fd == udp.server)
			expect_request(received++);
	}
}

/* libuv registers its sockets through io_uring. */
TEST(datagrams_are_reported_to_an_epoll_that_was_set_up_unseen, IO("udp"))
{
	struct epoll_event event = { .events = EPOLLIN };
	int epoll = epoll_create1(0);

	start_queued_replies();
	CHECK_OK(sys(SYS_epoll_ctl, epoll, EPOLL_CTL_ADD, udp.server, &event));
	send_backlog();
	for (int i = 0; i < BACKLOG; i++) {
		CHECK_EQ(epoll_wait(epoll, &event, 1, 0), 1);
		expect_request(i);
	}
	CHECK_EQ(epoll_wait(epoll, &event, 1, 0), 0);
}

TEST(siocgstamp_is_that_of_the_datagram_read_last, IO("udp"))
{
	struct timespec stamp, last = { 0 };

	start_queued_replies();
	ioctl(udp.server, SIOCGSTAMPNS, &stamp); /* turns stamping on */
	send_backlog();
	for (int i = 0; i < BACKLOG; i++) {
		expect_request(i);
		CHECK_OK(ioctl(udp.server, SIOCGSTAMPNS, &stamp));
		CHECK(memcmp(&stamp, &last, sizeof(stamp)) != 0);
		CHECK_EQ(queued_memory(udp.server) > 0, i < BACKLOG - 1);
		last = stamp;
	}
}
