// SPDX-License-Identifier: MIT
/* --io read in a confined process. confined_suites.bats runs its other tests there. */
#include "../support/broker.h"
#include "hot_file.h"

TEST(a_container_asks_again_of_a_broker_that_was_late, READING)
{
	struct spy_cell *cell;
	pid_t broker;

	if (!exec_stage()) {
		broker = start_broker();
		CHECK_OK(kill(broker, SIGSTOP));
		hide_the_hosts_pins();
		confine();
		exec_next_stage();
	}
	broker = waitpid(-1, NULL, WUNTRACED);
	CHECK_OK(broker);
	fd = create(PATH);
	cell = spy_begin();
	for (int i = 0; i < 2 * MANY_READS; i++)
		CHECK_EQ(pread(fd, &(char){ 0 }, 1, 0), 1);
	spy_end(cell);
	CHECK_THAT(spy_count(cell, SYS_connect), <=, 4);
	CHECK_OK(kill(broker, SIGCONT));
	for (int tries = 0; !warms_up(); tries++)
		CHECK_THAT(tries, <, LONG_ABSENCE / MANY_READS + 100);
	compare_some();
}

TEST(an_inline_filter_on_top_of_an_inherited_one_is_noticed, READING)
{
	if (!exec_stage()) {
		start_broker();
		confine();
		exec_next_stage();
	}
	CHECK_EQ(install_rule(SYS_fstatfs, SECCOMP_RET_KILL_PROCESS), 0);
	fd = create(PATH);
	CHECK(!warms_up());
	compare_some();
}
