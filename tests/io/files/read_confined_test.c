// SPDX-License-Identifier: MIT
/* --io read in a confined process. confined_suites.bats runs its other tests there. */
#include "../../support/clients.h"
#include "hot_file.h"

static void read_without_a_table(void)
{
	struct spy_cell *cell;

	fd = create(PATH);
	take_turns();
	cell = spy_begin();
	for (int i = 0; i < MANY_READS; i++)
		CHECK_EQ(pread(fd, &(char){ 0 }, 1, 0), 1);
	spy_end(cell);
	CHECK_EQ(spy_count(cell, SYS_socket) + spy_count(cell, SYS_openat), 0);
	CHECK(!warms_up());
	compare_some();
}

TEST(only_the_program_that_found_the_broker_late_goes_without, READING)
{
	const pid_t broker = start_broker();
	pid_t client;

	init_turns();
	signal_broker(broker, SIGSTOP);
	client = start_client(IN_A_CONTAINER, read_without_a_table);
	event_wait(&ready);
	signal_broker(broker, SIGCONT);
	event_post(&go);
	finish(client);
	run_client(IN_A_CONTAINER, start_hot);
}

static void forbid_what_the_mode_needs(void)
{
	if (variant)
		expect_served();
	CHECK_EQ(install_rule(SYS_fstatfs, SECCOMP_RET_KILL_PROCESS), 0);
	fd = create(PATH);
	CHECK(!warms_up());
	compare_some();
}

TEST(an_inline_filter_on_top_of_an_inherited_one_is_noticed, READING)
{
	start_broker();
	for (variant = 0; variant < 2; variant++)
		run_client(HARDENED, forbid_what_the_mode_needs);
}

static void forbid_reading(void)
{
	start_hot();
	CHECK_EQ(install_rule(SYS_pread64, SECCOMP_RET_ERRNO | FAKE_ERROR), 0);
	CHECK_EQ(pread(fd, &(char){ 0 }, 1, 0), -1);
	CHECK_EQ(errno, FAKE_ERROR);
}

TEST(a_hot_file_does_not_hide_a_later_filters_answer, READING)
{
	start_broker();
	for (enum setting setting = 0; setting < SETTINGS; setting++)
		run_client(setting, forbid_reading);
}
