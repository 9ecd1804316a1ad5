// SPDX-License-Identifier: MIT
/* A program that adds a filter is served as far as that allows, and needs no variable for it. */
#include "../support/clients.h"
#include "../support/tables.h"

enum way {
	INLINE,
	THROUGH_LIBC,
	ON_ALL_THREADS,
	WAYS
};

#define ASKS_FIRST (variant % 2)
#define WAY ((enum way)(variant / 2))

static struct filter filter;

static void install(void)
{
	CHECK_EQ(WAY == THROUGH_LIBC
			 ? install_through_libc(&filter)
			 : install_inline(&filter, WAY == INLINE ? 0 : SECCOMP_FILTER_FLAG_TSYNC),
		 0);
}

static void add_filter(int fatal_call)
{
	emit_load(&filter, NUMBER_AT);
	emit_rule(&filter, SYS_getppid, SECCOMP_RET_ERRNO | FAKE_ERROR);
	emit_rule(&filter, fatal_call, SECCOMP_RET_KILL_PROCESS);
	emit_return(&filter, SECCOMP_RET_ALLOW);
	if (WAY == ON_ALL_THREADS)
		finish_thread(start_thread(install));
	else
		install();
}

static void lose_only_getppid(void)
{
	try_again_unless(becomes_served());
	CHECK_EQ(getppid(), -FAKE_ERROR);
	CHECK_EQ(gettid(), sys(SYS_gettid));
}

static void filter_what_enrolment_does_without(void)
{
	if (ASKS_FIRST)
		expect_served();
	add_filter(SYS_openat);
	lose_only_getppid();
	finish_thread(start_thread(lose_only_getppid));
	try_again_unless(was_lucky(start_fork(lose_only_getppid)));
}

static void in_every_setting(task_body *body)
{
	for (enum setting setting = 0; setting < SETTINGS; setting++)
		run_client(setting, body);
}

TEST(a_program_and_its_offspring_are_served_the_calls_that_its_filter_allows)
{
	start_broker();
	for (variant = 0; variant < 2 * WAYS; variant++)
		in_every_setting(filter_what_enrolment_does_without);
}

static void allow_everything(void)
{
	emit_return(&filter, SECCOMP_RET_ALLOW);
	install();
	try_again_unless(becomes_served());
	be_served_everywhere();
}

TEST(a_filter_that_allows_everything_costs_nothing)
{
	start_broker();
	for (variant = 0; variant < 2 * WAYS; variant += 2)
		in_every_setting(allow_everything);
}

/* The wrapper of prctl() enrols first. */
static void filter_out_enrolment(void)
{
	if (ASKS_FIRST)
		expect_served();
	add_filter(SYS_wait4);
	lose_only_getppid();
}

TEST(a_thread_keeps_its_slot_under_a_filter_that_refuses_enrolment)
{
	start_broker();
	for (variant = 0; variant < 2 * ON_ALL_THREADS; variant++)
		if (ASKS_FIRST || WAY == THROUGH_LIBC)
			in_every_setting(filter_out_enrolment);
}

static void refuse_enrolment(void)
{
	add_filter(SYS_wait4);
	CHECK_EQ(getppid(), -FAKE_ERROR);
	CHECK_EQ(getpid(), sys(SYS_getpid));
}

static void stay_served(void)
{
	try_again_unless(becomes_served());
	expect_served();
}

static void have_a_child_refuse_enrolment(void)
{
	expect_served();
	finish(start_fork(refuse_enrolment));
	stay_served();
	finish_thread(start_thread(stay_served));
	CHECK_OK(sys(SYS_setresgid, 1, 1, 1));
	stay_served();
}

TEST(a_childs_filter_leaves_its_parent_and_the_parents_new_threads_served)
{
	start_broker();
	for (variant = 0; variant < 2 * WAYS; variant += 2)
		in_every_setting(have_a_child_refuse_enrolment);
}

static void stay_served_in_a_child(void)
{
	try_again_unless(was_lucky(start_fork(stay_served)));
}

static void outlive_such_children(void)
{
	finish(start_fork(refuse_enrolment));
	finish(start_vfork(refuse_enrolment));
	stay_served_in_a_child();
	stay_served();
}

TEST(the_relatives_of_such_a_child_are_served_once_it_has_gone)
{
	start_broker();
	variant = 0;
	in_every_setting(outlive_such_children);
}

static void ask_once_the_parent_has_gone(void)
{
	event_wait(&go);
	expect_not_bypassed(GROUP_CREDS);
	event_post(&ready);
}

static void leave_the_filter_to_a_child(void)
{
	CHECK_EQ(install_rule(SYS_wait4, SECCOMP_RET_KILL_PROCESS), 0);
	start_fork(ask_once_the_parent_has_gone);
}

TEST(a_child_that_outlives_the_filters_installer_is_not_killed)
{
	siginfo_t end = { 0 };

	init_turns();
	CHECK_OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	finish(start_fork(leave_the_filter_to_a_child));
	event_post(&go);
	CHECK_OK(waitid(P_ALL, 0, &end, WEXITED));
	CHECK(end.si_code == CLD_EXITED && !end.si_status);
}

static unsigned int counted_groups(const struct table *table)
{
	unsigned int groups = 0;

	for (size_t i = 0; i < FORK_GROUPS; i++)
		groups += !!table->header.filtered[i];
	return groups;
}

/* As sshd's logins do, day after day. Other tests may have a few alive just now. */
TEST(filtered_strangers_leave_nothing_behind)
{
	const struct table *table = map_table(open_pin(PUBLIC_TABLE));
	const unsigned int epoch = table->header.filter_epoch;

	CHECK_EQ(system("LD_PRELOAD=; for i in $(seq 100); do "
			"$BUILD/tests/fixtures/confine wait4 true; done"),
		 0);
	CHECK_THAT(table->header.filter_epoch - epoch, >=, 100);
	CHECK_THAT(counted_groups(table), <, 25);
}

static void ask_first_from_a_vfork_child(void)
{
	finish(start_vfork(expect_true_ids));
	be_served_everywhere();
}

TEST(a_first_call_that_cannot_be_served_does_not_end_the_service)
{
	start_broker();
	in_every_setting(ask_first_from_a_vfork_child);
}

static void free_maps_for_ever(void)
{
	const union bpf_attr large = { .map_type = BPF_MAP_TYPE_ARRAY,
				       .key_size = sizeof(__u32),
				       .value_size = 4096,
				       .max_entries = 4096 };

	for (;;)
		CHECK_OK(close((int)sys(SYS_bpf, BPF_MAP_CREATE, &large, sizeof(large))));
}

/* The kernel's worker that frees a map is preempted with migration disabled, as a hook can be. */
TEST(filters_that_come_while_the_kernel_frees_maps_refuse_no_more_than_they_say)
{
	pid_t freers[2];

	expect_served();
	for (size_t i = 0; i < ARRAY_SIZE(freers); i++)
		freers[i] = start_fork(free_maps_for_ever);
	for (int i = 0; i < 200; i++) {
		CHECK_EQ(install_rule(SYS_acct, SECCOMP_RET_KILL_PROCESS), 0);
		usleep(2000);
	}
	for (size_t i = 0; i < ARRAY_SIZE(freers); i++) {
		CHECK_OK(kill(freers[i], SIGKILL));
		CHECK_OK(waitpid(freers[i], NULL, 0));
	}
	be_served_everywhere();
}
