// SPDX-License-Identifier: MIT
/* With BYSYSCALL_ENROL=hot, a thread makes plain syscalls until enrolment pays. */
#include <dlfcn.h>
#include <grp.h>
#include <time.h>

#include "support/test.h"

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

TEST(change_of_uid_opens_no_pin_for_a_program_that_has_not_asked, .start = "--group root", HOT)
{
	struct spy_cell *cell = spy_begin();

	CHECK_OK(setuid(NOBODY));
	CHECK_EQ(spy_end(cell), 1);
}

TEST(change_of_uid_does_not_enrol_where_the_pins_stay_in_reach, HOT)
{
	struct spy_cell *cell;

	expect_plain_calls(3);
	cell = spy_begin();
	become_user(NOBODY);
	spy_end(cell);
	CHECK_EQ(spy_count(cell, SYS_bpf), 0);
	served();
}

static int (*drop_privilege)(void);

static void be_a_server(void)
{
	expect_plain_calls(1);
	CHECK_OK(setgroups(0, NULL));
	CHECK_OK(setgid(NOBODY));
	CHECK_OK(drop_privilege());
	CHECK_EQ(access(PUBLIC_ENROL, R_OK), -1);
	served();
	finish(start_fork(served));
	finish_thread(start_thread(served));
}

static int by_setuid(void)
{
	return setuid(NOBODY);
}

static int by_setreuid(void)
{
	return setreuid(NOBODY, NOBODY);
}

static int by_setresuid(void)
{
	return setresuid(NOBODY, NOBODY, NOBODY);
}

static int by_number(void)
{
	return (int)syscall(SYS_setuid, NOBODY);
}

TEST(server_that_leaves_the_daemons_group_before_it_is_hot_is_served, .start = "--group root", HOT)
{
	int (*const ways[])(void) = { by_setuid, by_setreuid, by_setresuid, by_number };

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		drop_privilege = ways[i];
		finish(start_fork(be_a_server));
	}
}

TEST(server_that_changes_only_its_effective_uid_is_served, .start = "--group root", HOT)
{
	expect_plain_calls(1);
	CHECK_OK(setgroups(0, NULL));
	CHECK_OK(setgid(NOBODY));
	CHECK_OK(seteuid(NOBODY));
	expect_bypassed(servable_groups());
}
