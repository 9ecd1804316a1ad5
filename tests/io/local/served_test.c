// SPDX-License-Identifier: MIT
/* What the local mode serves. differential/pair compares its results with the kernel's. */
#include <sys/sendfile.h>
#include <sys/time.h>

#include "linked.h"

/* A tick may come between, and a renewal of the flusher. */
#define SOON_WITHOUT_SYSCALLS(pair, ...)                                     \
	for (const long start = milliseconds_now(); has_time_left(start);) { \
		struct spy_cell *cell = (heat(pair), spy_begin());           \
		__VA_ARGS__;                                                 \
		if (spy_proves_bypass(cell))                                 \
			break;                                               \
	}

TEST(a_hot_connection_takes_no_syscall_and_no_privilege, LOCAL)
{
	struct pair pair;

	become_user(NOBODY);
	pair = open_pair();
	SOON_WITHOUT_SYSCALLS(pair, say(pair.near, "hello"); expect_text(pair.far, "hello"));
}

TEST(it_takes_a_socket_from_the_other_modes, IO("coalesce,batch,udp,packets,local"))
{
	const struct pair pair = open_pair();

	end_turn();
	CHECK_OK(fcntl(pair.far, F_SETFL, O_NONBLOCK));
	for (const long start = milliseconds_now(); !lanes_mapped() && has_time_left(start);) {
		say(pair.near, "q");
		CHECK_EQ(poll(&(struct pollfd){ pair.far, POLLIN, 0 }, 1, -1), 1);
		expect_text(pair.far, "q");
	}
	CHECK_OK(fcntl(pair.far, F_SETFL, 0));
	heat(pair);
}

TEST(a_small_sendfile_goes_through_memory, LOCAL)
{
	const struct pair pair = open_pair();
	const int file = memfd_create("file", 0);
	uint64_t before;

	say(file, "a file");
	for (const long start = milliseconds_now(); has_time_left(start);) {
		off_t offset = 2;

		before = kernel_traffic(heat(pair).far);
		CHECK_EQ(sendfile(pair.near, file, &offset, 100), 4);
		CHECK_EQ(offset, 6);
		expect_text(pair.far, "file");
		if (kernel_traffic(pair.far) == before)
			break;
	}
}

static void become_nobody(int fd)
{
	become_user(NOBODY);
	say(fd, "done");
}

TEST_BOTH(the_ends_may_be_of_different_users)
{
	pid_t child;
	const int fd = serve_in_child(&child, become_nobody);

	say(fd, "x");
	expect_text(fd, "done");
	become_user(NOBODY - 1);
	ask_until_linked(fd);
}

static void answer_for_ever(int fd)
{
	while (read(fd, &(char){ 0 }, 1) == 1)
		say(fd, "a");
	_exit(EXIT_SUCCESS);
}

static void fork_and_leave(int fd)
{
	if (!fork())
		answer_for_ever(fd);
	say(fd, "done");
	close(fd);
}

static void fork_and_stay(int fd)
{
	say(fd, "done");
	if (!fork())
		answer_for_ever(fd);
	wait(NULL);
}

static void fork_twice_and_leave(int fd)
{
	if (!fork())
		_exit(poll(&(struct pollfd){ fd, POLLRDHUP, 0 }, 1, -1));
	fork_and_leave(fd);
}

static int connect_to_forking_server(void (*forks)(int fd))
{
	pid_t child;
	const int fd = serve_in_child(&child, forks);

	say(fd, "x");
	expect_text(fd, "done");
	return fd;
}

TEST_BOTH(a_server_may_fork_after_accept)
{
	ask_until_linked(connect_to_forking_server(fork_and_leave));
}

TEST(a_socket_that_another_process_holds_is_not_linked, LOCAL)
{
	const int fds[] = { connect_to_forking_server(fork_and_stay),
			    connect_to_forking_server(fork_twice_and_leave) };

	for (int i = 0; i < 4000; i++)
		CHECK(!ask(fds[i % 2]));
}

TEST_BOTH(each_way_of_waiting_is_woken_by_a_link)
{
	for (enum style style = 0; style < STYLES; style++) {
		struct waiter own = { .style = style };
		pid_t child;
		const int fd = serve_in_child(&child, NULL);
		const long start = milliseconds_now();

		/* Bytes that we missed would come through the kernel. One-shot ones always do. */
		for (int streak = 0; streak < 1000 && has_time_left(start);) {
			const uint64_t before = kernel_traffic(fd);

			waiter_want(&own, 0, fd, POLLIN);
			say(fd, "q");
			waiter_wait(&own);
			CHECK_EQ(own.fds[0].revents, POLLIN);
			expect_text(fd, "a");
			streak += (kernel_traffic(fd) == before) != (style == ONE_SHOT);
		}
		close(fd);
		finish(child);
	}
}

TEST(a_quiet_link_is_still_reported_and_none_is_starved, LOCAL)
{
	const int set = epoll_create1(0);
	struct epoll_event event;
	struct pair pairs[4];
	unsigned int seen = 0;

	for (unsigned int i = 0; i < 4; i++) {
		pairs[i] = open_pair();
		CHECK_OK(epoll_ctl(set, EPOLL_CTL_ADD, pairs[i].far,
				   &(struct epoll_event){ EPOLLIN, { .u32 = i } }));
	}
	for (int i = 0; i < 4; i++)
		heat(pairs[i]);
	for (int i = 0; i < 1000; i++)
		CHECK_EQ(epoll_wait(set, &event, 1, 0), 0);
	for (int i = 0; i < 4; i++)
		say(pairs[i].near, "x");
	for (const long start = milliseconds_now(); seen != 15 && has_time_left(start);) {
		CHECK_EQ(epoll_wait(set, &event, 1, 0), 1);
		seen |= 1 << event.data.u32;
	}
}

TEST(the_kernels_events_and_a_links_take_turns, LOCAL)
{
	const int set = epoll_create1(0);
	const struct pair pair = open_pair();
	struct epoll_event event;
	unsigned int seen = 0;

	CHECK_OK(epoll_ctl(set, EPOLL_CTL_ADD, pair.far,
			   &(struct epoll_event){ EPOLLIN, { .u32 = 1 } }));
	CHECK_OK(epoll_ctl(set, EPOLL_CTL_ADD, pair.near,
			   &(struct epoll_event){ EPOLLOUT, { .u32 = 16 } }));
	say(heat(pair).near, "x");
	for (int i = 0; i < 12; i++) {
		CHECK_EQ(epoll_wait(set, &event, 1, 0), 1);
		seen += event.data.u32;
	}
	CHECK(seen % 16 >= 4 && seen / 16 >= 4);
}

TEST_BOTH(a_wait_that_is_not_seen_gets_the_bytes_from_the_kernel)
{
	const struct pair pair = linked_pair();
	char got[8] = "";

	say(pair.near, "late");
	CHECK_EQ(sys(SYS_read, pair.far, got, sizeof(got)), 4);
	CHECK_EQ(strcmp(got, "late"), 0);
	CHECK_EQ(poll(&(struct pollfd){ pair.far, POLLIN, 0 }, 1, 0), 0);
	close(pair.near);
	expect_text(pair.far, "");
}

/* Each is longer than a link lasts when it is idle. */
TEST(time_outs_are_kept, LOCAL)
{
	const struct pair pair = linked_pair();
	struct timeval timeout = { 0, 600000 };
	fd_set reads = { 0 };
	long start;

	CHECK_OK(setsockopt(pair.far, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)));
	start = milliseconds_now();
	CHECK_FAILS(read(pair.far, &(char){ 0 }, 1), EAGAIN);
	CHECK_THAT(milliseconds_now() - start, >=, 600);
	FD_SET(heat(pair).far, &reads);
	start = milliseconds_now();
	CHECK_EQ(select(pair.far + 1, &reads, NULL, NULL, &timeout), 0);
	CHECK_THAT(milliseconds_now() - start, >=, 600);
	CHECK(!timeout.tv_sec && !timeout.tv_usec && !FD_ISSET(pair.far, &reads));
}

static struct pair signalled;
static volatile int alarms;

static void speak_at_the_third(int signal)
{
	(void)signal;
	if (++alarms == 3)
		say(signalled.near, "x");
}

static void start_alarms(int flags)
{
	const struct itimerval often = { { 0, 20000 }, { 0, 20000 } };

	signalled = linked_pair();
	CHECK_OK(sigaction(
		SIGALRM, &(struct sigaction){ .sa_handler = speak_at_the_third, .sa_flags = flags },
		NULL));
	CHECK_OK(setitimer(ITIMER_REAL, &often, NULL));
}

TEST(a_blocked_read_restarts_after_a_handler_that_asks_for_it, LOCAL)
{
	start_alarms(SA_RESTART);
	errno = EDOM;
	expect_text(signalled.far, "x");
	CHECK_EQ(errno, EDOM);
}

TEST(any_other_handler_interrupts_it, LOCAL)
{
	start_alarms(0);
	alarms = 3;
	CHECK_FAILS(read(signalled.far, &(char){ 0 }, 1), EINTR);
}

TEST(a_real_time_handler_interrupts_it_too, LOCAL)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN };
	const struct pair pair = linked_pair();
	timer_t timer;

	alarms = 3;
	CHECK_OK(
		sigaction(SIGRTMIN, &(struct sigaction){ .sa_handler = speak_at_the_third }, NULL));
	CHECK_OK(timer_create(CLOCK_MONOTONIC, &event, &timer));
	CHECK_OK(timer_settime(timer, 0, &(struct itimerspec){ { 0, 9000000 }, { 0, 9000000 } },
			       NULL));
	CHECK_FAILS(read(pair.far, &(char){ 0 }, 1), EINTR);
}

static void read_until_cancelled(void)
{
	const struct pair pair = linked_pair();

	signalled = pair;
	__atomic_store_n(&alarms, 1, __ATOMIC_RELEASE);
	expect_text(pair.far, "never");
}

TEST(a_blocked_read_can_be_cancelled, LOCAL)
{
	const pthread_t thread = start_thread(read_until_cancelled);
	void *result;

	while (!alarms)
		usleep(1000);
	CHECK_EQ(pthread_cancel(thread), 0);
	CHECK(!pthread_join(thread, &result) && result == PTHREAD_CANCELED);
	CHECK(!exchange(signalled));
}

TEST_BOTH(a_read_with_msg_trunc_is_served_and_discards_only_on_tcp)
{
	const struct pair pair = open_pair();
	int kept = 0;

	for (const long start = milliseconds_now(); kept < 3 && has_time_left(start);) {
		char byte = 0;

		heat(pair);
		say(pair.near, "q");
		CHECK_EQ(recv(pair.far, &byte, 1, MSG_TRUNC), 1);
		CHECK_EQ(byte, family == AF_UNIX ? 'q' : 0);
		kept += exchange(pair);
	}
}
