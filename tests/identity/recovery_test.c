// SPDX-License-Identifier: MIT
/* A running client keeps its table, and each daemon serves it in that. */
#include "../support/clients.h"

/* Its only calls are getpid() and those of an enrolment: no open(), socket() or bpf(). */
static bool is_bypassed_or_enrols(void)
{
	struct spy_cell *cell = spy_begin();
	const pid_t pid = getpid();
	const bool is_bypassed = spy_proves_bypass(cell);

	CHECK_EQ(pid, sys(SYS_getpid));
	CHECK_EQ(cell->total, spy_count(cell, SYS_getpid) + spy_count(cell, SYS_wait4) +
				      spy_count(cell, SYS_getrandom) +
				      spy_count(cell, SYS_getpgid));
	return is_bypassed;
}

static void recover_by_enrolling(void)
{
	CHECK(SOON(is_bypassed_or_enrols(), 1));
	expect_served();
}

static void recover_everywhere(void)
{
	finish(start_fork(recover_by_enrolling));
	finish_thread(start_thread(recover_by_enrolling));
	recover_by_enrolling();
}

/* The clients use the two events in turn, so that none takes another's. */
static const struct event *next_turn(void)
{
	static unsigned int turns;

	return turns++ % 2 ? &go_on : &go;
}

static void change_ids_after_a_turn(void)
{
	static gid_t gid;

	event_post(&ready);
	event_wait(next_turn());
	gid++;
	CHECK_OK(sys(SYS_setresgid, gid, gid, gid));
}

/* One client of each kind takes a turn after each step, which is some commands. */
static void run_steps(task_body *body, const char *const *steps)
{
	const pid_t broker = start_broker();
	pid_t clients[SETTINGS];

	init_turns();
	for (enum setting setting = 0; setting < SETTINGS; setting++)
		clients[setting] = start_client(setting, body);
	for (const char *const *step = steps; *step; step++) {
		const struct event *turn = next_turn();

		for (int i = 0; i < SETTINGS; i++)
			event_wait(&ready);
		if (step == steps)
			signal_broker(broker, SIGKILL);
		for (; *step; step++)
			daemon_command(*step);
		for (int i = 0; i < SETTINGS; i++)
			event_post(turn);
	}
	for (int i = 0; i < SETTINGS; i++)
		finish(clients[i]);
}

static void follow_the_daemon(void)
{
	expect_served();
	change_ids_after_a_turn();
	expect_only_the_programs_calls();
	for (int i = 0; i < 2; i++) {
		change_ids_after_a_turn();
		recover_everywhere();
	}
}

TEST(running_clients_recover_from_stop_start_and_reload_without_connecting)
{
	run_steps(follow_the_daemon, (const char *[]){ "stop", NULL, "--hooks $HOOKS", NULL,
						       "--hooks $HOOKS --slots 64", NULL, NULL });
}

static void sleep_through_it_all(void)
{
	if (variant)
		expect_served();
	change_ids_after_a_turn();
	recover_everywhere();
}

TEST(a_client_may_sleep_through_any_number_of_daemons)
{
	variant = true;
	run_steps(sleep_through_it_all,
		  (const char *[]){ "--hooks $HOOKS --slots 5000 --containers 2", "stop", "stop",
				    "--calls pid --hooks tracepoint", "--hooks $HOOKS --slots 64",
				    NULL, NULL });
}

TEST(a_client_may_make_its_first_call_under_a_later_daemon)
{
	run_steps(sleep_through_it_all, (const char *[]){ "stop", "--hooks $HOOKS", NULL, NULL });
}

static void keep_trying_to_enrol(void)
{
	int calls_since_a_try = 0;

	for (int i = 0; i < 5 * 4096; i++) {
		struct spy_cell *cell = spy_begin();

		CHECK_EQ(getpid(), sys(SYS_getpid));
		spy_end(cell);
		calls_since_a_try = spy_count(cell, SYS_wait4) ? 0 : calls_since_a_try + 1;
		CHECK_THAT(calls_since_a_try, <=, 4096);
	}
}

/* SOON() allows for a daemon that is disturbed. This is the library's own part. */
TEST(a_thread_that_keeps_failing_tries_again_within_4096_calls, .start = "--slots 1")
{
	expect_served();
	finish_thread(start_thread(keep_trying_to_enrol));
}
