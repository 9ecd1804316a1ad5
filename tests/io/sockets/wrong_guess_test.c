// SPDX-License-Identifier: MIT
/* coalesce needs no thread: the kernel bounds a wrong guess, and the mode learns from it. */
#include <linux/sockios.h>

#include "at_work.h"

/* Returns whether the kernel is holding it. */
static bool write_header(void)
{
	int unsent = 0;

	CHECK_EQ(sys(SYS_write, peers[0], "q", 1), 1);
	waiter_wait(&waiter);
	CHECK(read(fds[0], &(char){ 0 }, 1) == 1 && write(fds[0], "h", 1) == 1);
	CHECK_OK(sys(SYS_ioctl, fds[0], SIOCOUTQNSD, &unsent));
	return unsent;
}

static void write_body(void)
{
	CHECK_EQ(write(fds[0], "b", 1), 1);
	end_turn();
	expect_at_peer(0, "hb");
}

static void hold_a_header(void)
{
	for (long began = milliseconds_now(); has_time_left(began);) {
		if (write_header())
			return;
		write_body();
	}
}

TEST(coalescing_makes_no_thread, IO("coalesce"))
{
	struct spy_cell *cell = spy_begin();

	connect_all();
	for (int turn = 0; turn < FEW_TURNS; turn++) {
		hold_a_header();
		write_body();
	}
	spy_end(cell);
	CHECK_EQ(spy_count(cell, SYS_clone) + spy_count(cell, SYS_clone3), 0);
	CHECK_EQ(threads_in_process(), 1);
}

TEST(the_kernel_sends_a_header_for_a_thread_that_blocks_unseen_and_guessing_stops, IO("coalesce"))
{
	connect_all();
	hold_a_header();
	CHECK(becomes_readable(peers[0], STALL_MILLISECONDS));
	expect_at_peer(0, "h");
	for (int turn = 0; turn < 100; turn++) {
		CHECK(!write_header());
		write_body();
	}
}

TEST(guessing_stops_while_no_bodies_come_and_resumes_when_they_do, IO("coalesce"))
{
	connect_all();
	hold_a_header();
	write_body();
	for (int turn = 0; turn < 100; turn++) {
		CHECK(!write_header() || turn < 2);
		end_turn();
		expect_at_peer(0, "h");
	}
	hold_a_header();
	write_body();
}

static int unsent_bytes(void)
{
	int unsent = -1;

	CHECK_OK(sys(SYS_ioctl, fds[0], SIOCOUTQNSD, &unsent));
	return unsent;
}

static void set_cork(int on)
{
	CHECK_OK(setsockopt(fds[0], IPPROTO_TCP, TCP_CORK, &on, sizeof(on)));
}

static void begin_next_reply(bool by_cork)
{
	if (by_cork)
		set_cork(1);
	CHECK_EQ(send(fds[0], "n", 1, by_cork ? 0 : MSG_MORE), 1);
	end_turn();
	CHECK_THAT(unsent_bytes(), <=, 1);
	set_cork(0);
	end_turn();
	CHECK_EQ(unsent_bytes(), 0);
}

TEST(a_reply_that_was_taken_for_a_header_does_not_wait_for_the_next, IO("coalesce"))
{
	for (int by_cork = 0; by_cork < 2; by_cork++)
		CHECK_IN_CHILD((connect_all(), hold_a_header(), begin_next_reply(by_cork)),
			       by_cork);
}

TEST(nor_does_a_queued_one, IO("coalesce,batch"))
{
	for (int by_cork = 0; by_cork < 2; by_cork++)
		CHECK_IN_CHILD((start_queued(), begin_next_reply(by_cork)), by_cork);
}

TEST(an_uncork_pushes_whenever_the_socket_was_taken_over, IO("coalesce"))
{
	connect_all();
	for (int parts = 0; parts < 20; parts++) {
		disconnect_all();
		connect_all();
		end_turn();
		for (int i = 0; i <= parts; i++)
			CHECK_EQ(send(fds[0], "p", 1, MSG_MORE), 1);
		set_cork(0);
		CHECK_EQ(unsent_bytes(), 0);
	}
}
