// SPDX-License-Identifier: MIT
/* The socket modes, when a filter comes that the constructor has not asked about. */
#include <bysyscall/batch.h>

#include "../../support/clients.h"
#include "busy.h"

#define BATCH "LD_PRELOAD= bysyscall run --io batch --"
#define LINKED "LD_PRELOAD="
#define ENOUGH_TURNS 2000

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
	start_broker();
	run_client(HARDENED, start_queued);
	run_client(IN_A_CONTAINER, start_queued);
}

/* It cannot learn of a later filter. */
static void outlast_a_slow_broker(void)
{
	expect_plain_service();
	forbid_rings();
	take_turns();
	CHECK(!gets_queued(ENOUGH_TURNS));
}

static void with_a_slow_broker(task_body *body, task_body *next_body)
{
	const pid_t broker = start_broker();
	pid_t client;

	init_turns();
	signal_broker(broker, SIGSTOP);
	client = start_client(IN_A_CONTAINER, body);
	event_wait(&ready);
	signal_broker(broker, SIGCONT);
	event_post(&go);
	finish(client);
	run_client(IN_A_CONTAINER, next_body);
}

TEST(batch_stands_aside_in_a_container_that_got_no_table, .prefix = BATCH)
{
	with_a_slow_broker(outlast_a_slow_broker, start_queued);
}

static void forbid_rings_and_serve(void)
{
	forbid_rings();
	expect_plain_service();
}

TEST(an_inline_filter_on_top_of_an_inherited_one_is_noticed, .prefix = BATCH)
{
	start_broker();
	run_client(HARDENED, forbid_rings_and_serve);
	run_client(IN_A_CONTAINER, forbid_rings_and_serve);
}

static void forbid_rings_and_asking(void)
{
	forbid_rings();
	CHECK_EQ(install_rule(SYS_openat, SECCOMP_RET_KILL_PROCESS), 0);
	CHECK_EQ(install_rule(SYS_prctl, SECCOMP_RET_KILL_PROCESS), 0);
	if (variant)
		CHECK_EQ(install_rule(SYS_wait4, SECCOMP_RET_KILL_PROCESS), 0);
}

static void forbid_asking_and_serve(void)
{
	forbid_rings_and_asking();
	expect_plain_service();
}

TEST(an_inline_filter_is_noticed_without_a_broker, .prefix = BATCH)
{
	for (variant = 0; variant < 2; variant++)
		run_client(HARDENED, forbid_asking_and_serve);
}

TEST(an_inline_filter_that_kills_for_asking_is_noticed, .prefix = BATCH)
{
	start_broker();
	for (variant = 0; variant < 2; variant++)
		for (enum setting setting = 0; setting < SETTINGS; setting++)
			run_client(setting, forbid_asking_and_serve);
}

TEST(a_promise_is_believed_of_a_later_filter_only_if_it_is_true,
     .prefix = "BYSYSCALL_SECCOMP=allow " BATCH)
{
	connect_all();
	kill_through_libc(SYS_recvmmsg);
	CHECK(gets_queued(TURNS));
	kill_through_libc(SYS_io_uring_enter);
	expect_answers();
	CHECK(!gets_queued(ENOUGH_TURNS));
}

static void sleep_through_a_start(void)
{
	take_turns();
	be_left_to_the_kernel();
	expect_plain_service();
}

TEST(a_daemon_that_starts_later_vets_no_mode, .start = STOPPED, .prefix = BATCH)
{
	pid_t client;

	init_turns();
	daemon_command("stop");
	forbid_rings();
	client = start_client(ON_THE_HOST, sleep_through_a_start);
	event_wait(&ready);
	daemon_command("--hooks $HOOKS");
	start_broker();
	event_post(&go);
	finish(client);
}

/* Whether a batch by hand went through a ring. Its writes arrive either way. */
static bool batches_by_hand(void)
{
	struct bysyscall_result results[CONNECTIONS];
	struct spy_cell *cell;
	size_t calls;

	CHECK_OK(bysyscall_batch_start(results, CONNECTIONS));
	cell = spy_begin();
	for (int i = 0; i < CONNECTIONS; i++)
		CHECK_EQ(write(fds[i], "a", 1), 1);
	calls = bysyscall_batch_flush();
	spy_end(cell);
	/* Under a filter that may refuse the batch's calls, each write goes straight to the kernel.
	 */
	CHECK(calls == CONNECTIONS || (!calls && spy_count(cell, SYS_write) == CONNECTIONS));
	expect_answers();
	return spy_count(cell, SYS_io_uring_enter) == 1 && !spy_count(cell, SYS_sendto);
}

static void batch_without_a_ring(void)
{
	connect_all();
	CHECK(!batches_by_hand());
	forbid_rings();
	take_turns();
	CHECK(!batches_by_hand());
}

/* The first batch may find enrolment refused for a moment. */
static void batch_with_a_ring(void)
{
	connect_all();
	expect_served();
	try_again_unless(batches_by_hand());
}

TEST(a_batch_by_hand_gets_a_ring_only_in_a_container_that_has_its_table, .prefix = LINKED)
{
	with_a_slow_broker(batch_without_a_ring, batch_with_a_ring);
}

static void forbid_asking_and_batch(void)
{
	forbid_rings_and_asking();
	connect_all();
	CHECK(!batches_by_hand());
	CHECK(!batches_by_hand());
}

TEST(a_batch_by_hand_notices_an_inline_filter, .prefix = LINKED)
{
	start_broker();
	for (variant = 0; variant < 2; variant++)
		for (enum setting setting = 0; setting < SETTINGS; setting++)
			run_client(setting, forbid_asking_and_batch);
}
