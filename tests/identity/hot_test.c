// SPDX-License-Identifier: MIT
/* With BYSYSCALL_ENROL=hot, a thread makes plain syscalls until enrolment pays. */
#include <dlfcn.h>
#include <sys/random.h>
#include <time.h>

#include "../support/filters.h"
#include "../support/test.h"

#define HOT .prefix = "BYSYSCALL_ENROL=hot"
#define PROCESS_CALLS 400
#define THREAD_CALLS 100

static void served(void)
{
	expect_bypassed(IDENTITY_GROUPS);
}

/* Returns the spy's count of @calls calls to getpid(). */
static struct spy_cell *ask(unsigned int calls, unsigned int *syscalls)
{
	const long truth = sys(SYS_getpid);
	struct spy_cell *cell = spy_begin();

	while (calls--)
		CHECK_EQ(getpid(), truth);
	*syscalls = spy_end(cell);
	return cell;
}

static void expect_plain_calls(unsigned int calls)
{
	unsigned int syscalls;

	CHECK_EQ(spy_count(ask(calls, &syscalls), SYS_getpid), calls);
	CHECK_EQ(syscalls, calls);
}

/* A preempted hook can put an enrolment off for a few calls, but not for another wait. */
static void expect_served_at_once(void)
{
	unsigned int syscalls;

	CHECK_THAT(spy_count(ask(1000, &syscalls), SYS_getpid), <, THREAD_CALLS / 2);
	served();
}

TEST(process_makes_only_plain_syscalls_until_it_is_hot, HOT)
{
	expect_plain_calls(PROCESS_CALLS);
	expect_served_at_once();
}

TEST(first_enrols_at_the_first_call, .prefix = "BYSYSCALL_ENROL=first")
{
	expect_served_at_once();
}

static void wait_less(void)
{
	expect_plain_calls(THREAD_CALLS);
	expect_served_at_once();
}

TEST(later_threads_and_children_wait_less, HOT)
{
	served();
	finish_thread(start_thread(wait_less));
	finish(start_fork(wait_less));
}

static void wait_at_most_as_a_process(void)
{
	unsigned int syscalls;

	ask(PROCESS_CALLS, &syscalls);
	expect_served_at_once();
}

TEST(workers_of_a_server_that_is_not_hot_are_served, HOT)
{
	expect_plain_calls(3);
	finish(start_fork(wait_at_most_as_a_process));
	finish_thread(start_thread(wait_at_most_as_a_process));
}

TEST(calls_for_cpu_time_count_too, HOT)
{
	for (int i = 0; i < PROCESS_CALLS; i++)
		clock();
	expect_served_at_once();
}

TEST(status_enrols_at_once, HOT)
{
	const char *(*status)(void) = dlsym(RTLD_DEFAULT, "bysyscall_status");

	expect_plain_calls(3);
	for (int i = 0; i < 100 && status(); i++)
		sched_yield();
	expect_served_at_once();
}

TEST(server_that_changes_its_uid_before_it_is_hot_is_served, HOT)
{
	struct spy_cell *cell = spy_begin();

	CHECK_OK(setuid(NOBODY));
	CHECK_EQ(spy_end(cell), 1);
	served();
}

TEST(a_filter_through_libc_makes_it_connect_first, HOT)
{
	struct filter filter = { 0 };

	emit_load(&filter, NUMBER_AT);
	emit_rule(&filter, SYS_openat, SECCOMP_RET_KILL_PROCESS);
	emit_return(&filter, SECCOMP_RET_ALLOW);
	CHECK_OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		       &(struct sock_fprog){ filter.length, filter.code }));
	served();
	finish_thread(start_thread(served));
}

TEST(random_bytes_do_not_make_it_connect, HOT)
{
	char bytes[8];

	CHECK_EQ(install_rule(SYS_openat, SECCOMP_RET_KILL_PROCESS), 0);
	for (int i = 0; i < 10 * PROCESS_CALLS; i++)
		CHECK_EQ(getrandom(bytes, sizeof(bytes), 0), sizeof(bytes));
}

static _Atomic bool is_connected;

static void connect_at_last(void)
{
	served();
	is_connected = true;
}

static void fork_while_a_thread_connects(void)
{
	const pthread_t thread = start_thread(connect_at_last);
	pid_t children[50];
	size_t count = 0;

	while (!is_connected && count < ARRAY_SIZE(children))
		children[count++] = start_inline_fork(served, 0);
	while (count)
		finish(children[--count]);
	finish_thread(thread);
}

TEST(a_child_that_is_forked_during_the_connection_is_served, HOT)
{
	for (int i = 0; i < 40; i++)
		finish(start_fork(fork_while_a_thread_connects));
}
