// SPDX-License-Identifier: MIT
/* Threads, signal handlers and children that reach for a socket while its loop is using it. */
#include <sys/time.h>

#include "at_work.h"

static long accepted[CONNECTIONS];

/* Returns how many of the sockets are still open. */
static int write_to_each(void)
{
	int still_open = 0;

	for (int i = 0; i < CONNECTIONS; i++) {
		ssize_t result = write(fds[i], "a", 1);

		CHECK(result == 1 || errno == EAGAIN || errno == EBADF);
		accepted[i] += result == 1;
		still_open += result == 1 || errno == EAGAIN;
	}
	return still_open;
}

static void close_each(void)
{
	for (int i = 0; i < CONNECTIONS; i++)
		CHECK_OK(close(fds[i]));
}

/* One more is the answer that start_queued() left. */
static void expect_all_that_was_accepted(void)
{
	char bytes[4096];

	for (int i = 0; i < CONNECTIONS; i++) {
		long got, total = 0;

		while ((got = sys(SYS_read, peers[i], bytes, sizeof(bytes))) > 0)
			total += got;
		CHECK_EQ(got, 0);
		CHECK_EQ(total, accepted[i] + 1);
		accepted[i] = 0;
	}
	disconnect_all();
}

TEST(a_close_by_another_thread_loses_no_accepted_byte, IO("coalesce,batch"))
{
	for (int round = 0; round < 20; round++) {
		pthread_t closer;

		start_queued();
		closer = start_thread(close_each);
		while (write_to_each())
			continue;
		finish_thread(closer);
		expect_all_that_was_accepted();
	}
}

static volatile pid_t child;

static void fork_and_leave(int signal)
{
	(void)signal;
	child = start_fork(end_turn);
}

TEST(a_fork_in_a_timers_handler_sends_nothing_twice, IO("coalesce,batch"))
{
	unsigned int seed = test_seed();

	signal(SIGALRM, fork_and_leave);
	for (int round = 0; round < 15; round++) {
		struct itimerval soon = { .it_value.tv_usec = 20 + rand_r(&seed) % 200 };

		start_queued();
		child = 0;
		CHECK_OK(setitimer(ITIMER_REAL, &soon, NULL));
		while (!child)
			write_to_each();
		finish(child);
		close_each();
		expect_all_that_was_accepted();
	}
}

static char *page;

static void fork_and_return(int signal)
{
	(void)signal;
	mprotect(page, 1, PROT_READ);
	child = fork();
}

/* The library faults on a buffer that was valid before, which stops it in the middle of a write. */
TEST(both_sides_of_a_fork_in_a_handler_finish_the_interrupted_write, IO("batch"))
{
	page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	*page = 'b';
	signal(SIGSEGV, fork_and_return);
	for (long began = milliseconds_now(); has_time_left(began);) {
		start_queued();
		CHECK_EQ(write(fds[0], page, 1), 1);
		CHECK_OK(mprotect(page, 1, PROT_NONE));
		if (write(fds[0], page, 1) == 1)
			break;
		CHECK_OK(mprotect(page, 1, PROT_READ));
		disconnect_all();
	}
	end_turn();
	if (!child)
		_exit(EXIT_SUCCESS);
	finish(child);
	close_each();
	for (int i = 0; i < CONNECTIONS; i++) {
		expect_at_peer(i, i ? "a" : "abbb");
		expect_at_peer(i, "");
	}
}

static struct event may_end;

static void linger(void)
{
	event_wait(&may_end);
}

TEST(sockets_are_batched_again_once_a_forked_child_is_reaped, IO("batch"))
{
	event_init(&may_end);
	start_queued();
	for (int round = 0; round < 2; round++) {
		long end = milliseconds_now() + 250; /* beyond the rest that follows a fork */

		child = start_fork(linger);
		expect_answers();
		while (milliseconds_now() < end)
			CHECK(!gets_queued(1));
		event_post(&may_end);
		finish(child);
		CHECK(gets_queued(TURNS));
	}
	expect_answers();
}

static void cancel_in(int row)
{
	struct iovec part = { &(char){ 'b' }, 1 };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };

	pthread_cancel(pthread_self());
	/* These are no cancellation points, though they flush. */
	if (row == 8) {
		CHECK_OK(setsockopt(fds[0], SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int)));
		CHECK_OK(dup(fds[1]));
		pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
		CHECK_FAILS(read(fds[2], part.iov_base, 1), EAGAIN);
		return;
	}
	CHECK(row == 0	 ? write(fds[0], "b", 1)
	      : row == 1 ? writev(fds[0], &part, 1)
	      : row == 2 ? send(fds[0], "b", 1, 0)
	      : row == 3 ? sendmsg(fds[0], &message, 0)
	      : row == 4 ? read(fds[0], part.iov_base, 1)
	      : row == 5 ? readv(fds[0], &part, 1)
	      : row == 6 ? recv(fds[0], part.iov_base, 1, 0)
			 : recvmsg(fds[0], &message, 0));
}

static void *queue_and_cancel(void *row)
{
	start_queued();
	cancel_in(*(int *)row);
	return NULL;
}

static bool is_cancelled(void *(*body)(void *), int row)
{
	pthread_t thread;
	void *result = NULL;

	CHECK(!pthread_create(&thread, NULL, body, &row) && !pthread_join(thread, &result));
	return result == PTHREAD_CANCELED;
}

TEST(batched_calls_are_cancellation_points_and_no_others_become_so, IO("batch"))
{
	for (int row = 0; row <= 8; row++) {
		CHECK_EQ(is_cancelled(queue_and_cancel, row) ? row : -1, row < 8 ? row : -1);
		expect_answers();
		CHECK(!becomes_readable(peers[0], 0));
		disconnect_all();
	}
}

static void *queue_replies_and_cancel(void *is_send)
{
	start_queued_replies();
	deliver(udp.clients[0], udp.server, &udp.name, "q", 1);
	pthread_cancel(pthread_self());
	CHECK(*(int *)is_send ? reply_to(0, "b", 1) : recv(udp.server, &(char){ 0 }, 1, 0));
	return NULL;
}

TEST(udp_calls_are_cancellation_points, IO("udp"))
{
	for (int is_send = 0; is_send < 2; is_send++) {
		CHECK(is_cancelled(queue_replies_and_cancel, is_send));
		expect_replies();
		CHECK(becomes_readable(udp.server, 0) && !becomes_readable(udp.clients[0], 0));
	}
}
