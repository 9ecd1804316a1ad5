// SPDX-License-Identifier: MIT
/* bysyscall/batch.h, in a program that is linked with the library. */
#include <bysyscall/batch.h>

#include "loop.h"

#define LINKED .start = STOPPED, .prefix = "LD_PRELOAD="

TEST(a_segment_leaves_in_one_submission_with_real_results, LINKED)
{
	struct bysyscall_result results[7];
	struct spy_cell *cell;
	int fds[3], peers[3];
	char got[8] = "";

	for (int i = 0; i < 3; i++)
		fds[i] = connect_pair(&peers[i], 0);
	shutdown(fds[2], SHUT_WR);
	CHECK_OK(bysyscall_batch_start(results, 6));
	CHECK(bysyscall_batch_start(results, 6) == -1 && errno == EBUSY);
	cell = spy_begin();
	for (int i = 0; i < 3; i++)
		CHECK(write(fds[i], "head", 4) == 4 && send(fds[i], "er", 2, 0) == 2);
	CHECK(write(fds[0], "more", 4) == -1 && errno == ENOBUFS);
	CHECK_EQ(bysyscall_batch_flush(), 6);
	spy_end(cell);

	CHECK(spy_count(cell, SYS_io_uring_enter) == 1 && !spy_count(cell, SYS_write) &&
	      !spy_count(cell, SYS_sendto));
	CHECK(results[2].fd == fds[1] && results[2].result == 4 && results[3].result == 2);
	CHECK(results[4].result == -EPIPE && results[5].result == -ECANCELED);
	CHECK(sys(SYS_read, peers[1], got, sizeof(got)) == 6 && !strcmp(got, "header"));
}

TEST(a_short_write_cancels_the_rest_so_that_no_gap_opens, LINKED)
{
	static char block[8000];
	struct bysyscall_result results[200];
	int peer, fd = connect_pair(&peer, 4096);
	long sent = 0, got;
	bool is_cut = false;

	CHECK_OK(bysyscall_batch_start(results, ARRAY_SIZE(results)));
	for (size_t i = 0; i < ARRAY_SIZE(results); i++)
		CHECK_EQ(write(fd, block, sizeof(block)), sizeof(block));
	CHECK_EQ(bysyscall_batch_flush(), ARRAY_SIZE(results));
	for (const struct bysyscall_result *call = results; call < results + ARRAY_SIZE(results);
	     call++) {
		CHECK(!is_cut || call->result == -ECANCELED);
		is_cut = call->result != sizeof(block);
		sent += call->result > 0 ? call->result : 0;
	}
	close(fd);
	while ((got = sys(SYS_read, peer, block, sizeof(block))) > 0)
		sent -= got;
	CHECK(is_cut && !sent);
}

static int common;

static void send_a_segment(void)
{
	struct bysyscall_result result;

	CHECK_OK(bysyscall_batch_start(&result, 1));
	CHECK_EQ(write(common, "b", 1), 1);
	CHECK(bysyscall_batch_flush() == 1 && result.result == 1);
}

TEST(two_threads_may_batch_on_one_socket, LINKED)
{
	struct bysyscall_result result;
	char got[3] = "";
	int peer;

	common = connect_pair(&peer, 0);
	CHECK_OK(bysyscall_batch_start(&result, 1));
	CHECK_EQ(write(common, "a", 1), 1);
	finish_thread(start_thread(send_a_segment));
	CHECK(bysyscall_batch_flush() == 1 && result.result == 1);
	CHECK(sys(SYS_recvfrom, peer, got, 2, MSG_WAITALL) == 2 && strchr(got, 'a') &&
	      strchr(got, 'b'));
}

static struct bysyscall_result abandoned[1];

static void leave_a_batch_open(void)
{
	CHECK_OK(bysyscall_batch_start(abandoned, 1));
	CHECK_EQ(write(common, "a", 1), 1);
	abandoned[0].result = 42; /* as if another frame had taken its place */
}

TEST(a_batch_left_open_by_its_thread_is_sent_and_its_results_are_not_stored, LINKED)
{
	int peer;

	common = connect_pair(&peer, 0);
	finish_thread(start_thread(leave_a_batch_open));
	CHECK(becomes_readable(peer, STALL_MILLISECONDS));
	CHECK_EQ(abandoned[0].result, 42);
}
