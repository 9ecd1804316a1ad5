// SPDX-License-Identifier: MIT
/* The socket modes, when a filter comes that the constructor has not asked about. */
#include <bysyscall/batch.h>

#include "../support/broker.h"
#include "busy.h"

#define BATCH "LD_PRELOAD= bysyscall run --io batch --"
#define LINKED "LD_PRELOAD="
#define ENOUGH_TURNS 2000

enum setting {
	WITH_BROKER = 1 << 0,
	IN_CONTAINER = 1 << 1
};

static void inherit_a_harmless_filter(unsigned int setting)
{
	if (exec_stage())
		return;
	if (setting & WITH_BROKER)
		start_broker();
	if (setting & IN_CONTAINER)
		hide_the_hosts_pins();
	confine();
	exec_next_stage();
}

static void expect_plain_service(void)
{
	connect_all();
	CHECK(!gets_queued(ENOUGH_TURNS));
}

static void forbid_rings(void)
{
	CHECK_EQ(install_rule(SYS_io_uring_setup, SECCOMP_RET_KILL_PROCESS), 0);
}

TEST(batch_works_under_an_inherited_filter, .prefix = BATCH)
{
	inherit_a_harmless_filter(WITH_BROKER);
	start_queued();
}

/* It returns with the broker stopped, too late for the constructor. */
static pid_t meet_a_slow_broker_in_a_container(void)
{
	if (!exec_stage())
		CHECK_OK(kill(start_broker(), SIGSTOP));
	inherit_a_harmless_filter(IN_CONTAINER);
	return waitpid(-1, NULL, WUNTRACED);
}

TEST(batch_begins_once_a_container_has_its_table, .prefix = BATCH)
{
	const pid_t broker = meet_a_slow_broker_in_a_container();

	expect_plain_service();
	signal_broker(broker, SIGCONT);
	CHECK(gets_queued(LONG_ABSENCE));
}

TEST(an_inline_filter_on_top_of_an_inherited_one_is_noticed, .prefix = BATCH)
{
	inherit_a_harmless_filter(WITH_BROKER);
	forbid_rings();
	expect_plain_service();
}

TEST(an_inline_filter_is_noticed_without_a_broker, .prefix = BATCH)
{
	inherit_a_harmless_filter(0);
	forbid_rings();
	CHECK_EQ(install_rule(SYS_openat, SECCOMP_RET_KILL_PROCESS), 0);
	expect_plain_service();
}

TEST(an_inline_filter_is_noticed_if_the_table_comes_after_it, .prefix = BATCH)
{
	const pid_t broker = meet_a_slow_broker_in_a_container();

	forbid_rings();
	signal_broker(broker, SIGCONT);
	expect_served();
	expect_plain_service();
}

static bool has_table(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	bool found = false;
	char line[512];

	while (!found && fgets(line, sizeof(line), maps))
		found = strstr(line, "bpf-map");
	fclose(maps);
	return found;
}

static void forbid_rings_and_asking(void)
{
	inherit_a_harmless_filter(WITH_BROKER);
	/* The broker may have been late for the constructor. */
	if (!has_table()) {
		CHECK_THAT(exec_stage(), <, 20);
		exec_next_stage();
	}
	forbid_rings();
	CHECK_EQ(install_rule(SYS_openat, SECCOMP_RET_KILL_PROCESS), 0);
}

TEST(an_inline_filter_that_kills_for_asking_is_noticed, .prefix = BATCH)
{
	forbid_rings_and_asking();
	expect_plain_service();
}

TEST(a_promise_is_believed_of_a_later_filter_only_if_it_is_true,
     .prefix = "BYSYSCALL_SECCOMP=allow " BATCH)
{
	connect_all();
	kill_through_libc(SYS_recvmmsg);
	CHECK(gets_queued(LONG_ABSENCE));
	kill_through_libc(SYS_io_uring_enter);
	expect_answers();
	CHECK(!gets_queued(ENOUGH_TURNS));
}

TEST(a_daemon_that_starts_later_vets_no_mode, .start = STOPPED, .prefix = BATCH)
{
	if (!exec_stage()) {
		forbid_rings();
		exec_next_stage();
	}
	daemon_command("--hooks $HOOKS");
	start_broker();
	expect_served();
	expect_plain_service();
}

/* Whether a batch by hand went through a ring. Its writes arrive either way. */
static bool batches_by_hand(void)
{
	struct bysyscall_result results[CONNECTIONS];
	struct spy_cell *cell;

	CHECK_OK(bysyscall_batch_start(results, CONNECTIONS));
	cell = spy_begin();
	for (int i = 0; i < CONNECTIONS; i++)
		CHECK_EQ(write(fds[i], "a", 1), 1);
	CHECK_EQ(bysyscall_batch_flush(), CONNECTIONS);
	spy_end(cell);
	expect_answers();
	return spy_count(cell, SYS_io_uring_enter) == 1 && !spy_count(cell, SYS_sendto);
}

TEST(a_batch_by_hand_gets_a_ring_once_a_container_has_its_table, .prefix = LINKED)
{
	const pid_t broker = meet_a_slow_broker_in_a_container();

	connect_all();
	CHECK(!batches_by_hand());
	signal_broker(broker, SIGCONT);
	expect_served();
	CHECK(batches_by_hand());
}

TEST(a_batch_by_hand_notices_an_inline_filter, .prefix = LINKED)
{
	forbid_rings_and_asking();
	connect_all();
	CHECK(!batches_by_hand());
	CHECK(!batches_by_hand());
}
