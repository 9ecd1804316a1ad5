// SPDX-License-Identifier: MIT
/* What the local mode takes from a process, and that it gives it back. */
#include <sys/resource.h>

#include "linked.h"

static void wait_for_nothing_held(int descriptors)
{
	const long start = milliseconds_now();

	while ((count_descriptors() > descriptors || lanes_mapped() || threads_in_process() > 1) &&
	       has_time_left(start))
		usleep(10000);
}

TEST_BOTH(an_idle_connection_gives_everything_back_and_can_be_linked_again)
{
	const struct pair pair = open_pair();
	const int before = count_descriptors();

	heat(pair);
	CHECK_THAT(count_descriptors(), <=, before + 5);
	wait_for_nothing_held(before);
	heat(pair);
}

TEST(a_link_outlasts_its_flusher, LOCAL)
{
	const struct pair pair = linked_pair();
	int misses = 0, all = 0;

	for (const long start = milliseconds_now();
	     milliseconds_now() - start < 1500 || all < 50000; all++)
		misses += !exchange(pair);
	CHECK_THAT(misses, <, all / 2);
}

TEST(a_peer_without_the_mode_costs_no_thread_and_no_descriptor, LOCAL)
{
	int peer;
	const int fd = connect_pair(&peer, 0), before = count_descriptors();
	struct spy_cell *cell = spy_begin();

	for (int i = 0; i < 5000; i++) {
		say(fd, "q");
		CHECK_EQ(sys(SYS_read, peer, &(char){ 0 }, 1), 1);
	}
	spy_end(cell);
	CHECK_THAT(spy_count(cell, SYS_socket), >, 0);
	CHECK_THAT(spy_count(cell, SYS_socket), <, 20);
	CHECK_EQ(spy_count(cell, SYS_clone), 0);
	CHECK_EQ(count_descriptors(), before);
}

TEST(a_short_connection_costs_no_syscall, LOCAL)
{
	struct pair pair = open_pair();
	struct spy_cell *cell;

	exchange(pair);
	pair = open_pair();
	cell = spy_begin();
	for (int i = 0; i < 20; i++) {
		say(pair.near, "q");
		expect_text(pair.far, "q");
	}
	close(pair.near);
	CHECK_EQ(spy_end(cell), 41);
}

static void limit_descriptors(rlim_t count)
{
	if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ count, count }))
		skip("it may not have that many descriptors");
}

TEST(the_program_gets_every_descriptor_and_in_order, LOCAL)
{
	struct pair pair;
	int expected;

	limit_descriptors(1024);
	pair = linked_pair();
	for (int fd = expected = 0; (fd = open("/", O_PATH)) >= 0; expected = fd + 1)
		for (; expected < fd; expected++)
			CHECK_THAT(expected, <, 300);
	CHECK_EQ(expected, 1024);
	for (int i = 0; i < 1000; i++)
		CHECK(!exchange(pair));
}

TEST(a_program_that_has_once_taken_every_descriptor_is_linked, LOCAL)
{
	const int first = dup(STDIN_FILENO);

	limit_descriptors(1024);
	while (dup(STDIN_FILENO) >= 0)
		continue;
	for (int fd = first; fd < 1024; fd++)
		close(fd);
	linked_pair();
}

static void close_each(void)
{
	for (int fd = 300; fd < 2048; fd++)
		CHECK_FAILS(close(fd), EBADF);
}

static void count_each(void)
{
	for (int fd = 2047; fd >= 300; fd--)
		CHECK_FAILS(fcntl(fd, F_GETFD), EBADF);
}

static void replace_each(void)
{
	for (int fd = 2047; fd >= 300; fd--)
		CHECK_EQ(dup2(STDERR_FILENO, fd), fd);
	for (int fd = 2047; fd >= 300; fd--)
		CHECK_OK(close(fd));
}

static void close_all(void)
{
	CHECK_OK(syscall(SYS_close_range, 300, ~0U, 0));
}

static void close_all_inline(void)
{
	CHECK_OK(sys(SYS_close_range, 300, ~0U, 0));
}

static void run_closer(task_body *closer)
{
	const struct pair pair = linked_pair();

	say(pair.near, "unread");
	closer();
	expect_text(pair.far, "unread");
	CHECK_EQ(poll(&(struct pollfd){ pair.far, POLLIN, 0 }, 1, 5), 0);
	for (int i = 0; i < 300; i++)
		exchange(pair);
}

TEST(a_program_may_close_count_or_replace_all_its_descriptors, LOCAL)
{
	task_body *const closers[] = { close_each, count_each, replace_each, close_all,
				       close_all_inline };

	limit_descriptors(2048);
	for (size_t i = 0; i < ARRAY_SIZE(closers); i++)
		CHECK_IN_CHILD(run_closer(closers[i]), i);
}

TEST(a_negative_descriptor_or_a_thousand_files_end_no_link, LOCAL)
{
	struct pair pair;
	int kept = 0;

	limit_descriptors(4096);
	pair = open_pair();
	for (int i = 0; i < 1100; i++)
		CHECK_OK(open("/", O_PATH));
	for (const long start = milliseconds_now(); kept < 3 && has_time_left(start);) {
		heat(pair);
		close(-1);
		close(open("/", O_PATH));
		kept += exchange(pair);
	}
}

TEST(a_child_inherits_nothing, LOCAL)
{
	const struct pair pair = open_pair();
	const int before = count_descriptors();

	heat(pair);
	CHECK_IN_CHILD(CHECK(count_descriptors() == before && !lanes_mapped()), 0);
	heat(pair);
}

TEST(links_are_bounded_and_idle_connections_take_none, LOCAL)
{
	static struct pair pairs[5000];
	int before;

	limit_descriptors(12000);
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		exchange(pairs[i] = open_pair());
	before = count_descriptors();
	CHECK(!lanes_mapped() && threads_in_process() == 1);
	for (int i = 0; i < (getenv("IN_GUEST") ? 3 : 300); i++)
		for (int j = 0; j < 100; j++)
			exchange(pairs[i]);
	CHECK_THAT(count_descriptors(), <=, before + 2 * 512 + 1);
	heat(pairs[4999]);
	wait_for_nothing_held(before);
}

TEST(a_limit_on_file_sizes_kills_nobody, LOCAL)
{
	const struct pair pair = open_pair();
	struct rlimit limit = { 1000, RLIM_INFINITY };

	CHECK_OK(setrlimit(RLIMIT_FSIZE, &limit));
	for (int i = 0; i < 1000; i++)
		CHECK(!exchange(pair));
}

static void say_later(int fd)
{
	usleep(100000);
	say(fd, "later");
}

TEST(a_wait_does_not_spin, LOCAL)
{
	pid_t child;
	const int fd = serve_in_child(&child, say_later);
	struct spy_cell *cell;

	ask_until_linked(fd);
	say(fd, "x");
	cell = spy_begin();
	expect_text(fd, "later");
	CHECK_THAT(spy_end(cell), <, 200);
	CHECK_THAT(spy_count(cell, SYS_ppoll), <, 5);
}
