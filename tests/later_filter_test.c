// SPDX-License-Identifier: MIT
/* A confined client adds a filter by an inline syscall, which kills it for any open. */
#include <linux/bpf.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>

#include "support/broker.h"

static void forbid_opening(void)
{
	CHECK_EQ(install_rule(SYS_openat, SECCOMP_RET_KILL_PROCESS), 0);
	CHECK_EQ(install_rule(SYS_getppid, SECCOMP_RET_ERRNO | FAKE_ERROR), 0);
}

static void expect_the_filters_answer(void)
{
	CHECK_EQ(getppid(), -FAKE_ERROR);
}

static void survive(void)
{
	char bytes[8];

	expect_the_filters_answer();
	ask_for_long();
	for (int i = 0; i < 100; i++)
		CHECK_EQ(getrandom(bytes, sizeof(bytes), 0), sizeof(bytes));
	CHECK_OK(setuid(0));
	expect_the_filters_answer();
}

static void survive_a_later_filter(void)
{
	forbid_opening();
	survive();
}

static void in_a_child(void)
{
	finish(start_fork(survive_a_later_filter));
}

static void in_a_thread(void)
{
	finish_thread(start_thread(survive_a_later_filter));
}

static void in_a_grandchild(void)
{
	forbid_opening();
	finish(start_fork(survive));
}

static void below_a_child(void)
{
	finish(start_fork(in_a_grandchild));
}

static task_body *first_call, *trap;

static void call_and_spring_the_trap(void)
{
	confine();
	first_call();
	trap();
}

static void expect_survival_after(task_body *call)
{
	static task_body *const traps[] = { in_a_child, in_a_thread, below_a_child,
					    survive_a_later_filter };

	first_call = call;
	for (size_t i = 0; i < ARRAY_SIZE(traps); i++) {
		trap = traps[i];
		finish(start_fork(call_and_spring_the_trap));
	}
}

TEST(a_later_inline_filter_kills_nobody_who_is_served)
{
	start_broker();
	expect_survival_after(expect_served);
}

TEST(a_later_inline_filter_kills_nobody_without_a_broker)
{
	expect_survival_after(expect_true_ids);
}

TEST(a_later_inline_filter_kills_nobody_who_may_not_reach_the_broker)
{
	start_broker();
	CHECK_EQ(install_rule(SYS_socket, SECCOMP_RET_KILL_PROCESS), 0);
	expect_survival_after(expect_true_ids);
}

static pid_t broker;

static void meet_a_slow_broker(void)
{
	CHECK_OK(kill(broker, SIGSTOP));
	expect_true_ids();
	CHECK_OK(kill(broker, SIGCONT));
}

TEST(a_later_inline_filter_kills_nobody_after_a_slow_broker)
{
	broker = start_broker();
	expect_survival_after(meet_a_slow_broker);
}

/* Any process that sees no daemon looks for one again after 262,144 calls. */
TEST(a_container_asks_a_slow_broker_no_sooner_than_it_would_an_absent_daemon)
{
	broker = start_broker();
	hide_the_hosts_pins();
	confine();
	meet_a_slow_broker();
	forbid_opening();
	for (int i = 0; i < 250000; i++)
		CHECK_EQ(getppid(), -FAKE_ERROR);
	CHECK_OK(setuid(0));
	finish_thread(start_thread(expect_the_filters_answer));
}

static void run_out_of_descriptors(void)
{
	struct rlimit limit;
	const int lowest = dup(STDERR_FILENO);

	close(lowest);
	CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
	CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ lowest + 1, limit.rlim_max }));
	expect_true_ids();
	CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));
}

TEST(a_later_inline_filter_kills_nobody_who_was_out_of_descriptors)
{
	start_broker();
	expect_survival_after(run_out_of_descriptors);
}

/* Inlined, its registers would count as clobbered by vfork. */
static __attribute__((noinline)) bool getpid_is_wrong(void)
{
	return getpid() != sys(SYS_getpid);
}

static void ask_from_a_vfork_child(void)
{
	const pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */

	if (!child)
		_exit(getpid_is_wrong()); /* NOLINT(clang-analyzer-unix.Vfork) */
	finish(child);
}

TEST(a_first_call_that_cannot_be_served_still_gets_the_mark)
{
	start_broker();
	expect_survival_after(ask_from_a_vfork_child);
	confine();
	ask_from_a_vfork_child();
	expect_served();
}

static void hold_the_only_slot(void)
{
	expect_bypassed(IDENTITY_GROUPS);
	take_turns();
}

TEST(a_later_inline_filter_kills_nobody_when_the_table_is_full, .start = "--slots 1")
{
	init_turns();
	start_broker();
	start_fork(hold_the_only_slot);
	event_wait(&ready);
	expect_survival_after(expect_true_ids);
}

TEST(a_later_inline_filter_kills_nobody_when_no_hook_would_see_it, .start = STOPPED)
{
	daemon_command("--calls pid --hooks tracepoint");
	start_broker();
	expect_survival_after(expect_true_ids);
}

static void forbid_opening_and_wait(void)
{
	forbid_opening();
	take_turns();
	survive();
}

TEST(a_threads_filter_from_before_the_processs_first_call_does_not_kill_it)
{
	pthread_t thread;

	init_turns();
	start_broker();
	confine();
	thread = start_thread(forbid_opening_and_wait);
	event_wait(&ready);
	expect_true_ids();
	event_post(&go);
	finish_thread(thread);
}

TEST(a_childs_filter_leaves_its_parent_served)
{
	start_broker();
	be_served_confined();
	in_a_child();
	expect_bypassed(IDENTITY_GROUPS);
}

static void add_two_filters(void)
{
	confine();
	confine();
}

static bool has_marks(const struct marks *marks)
{
	for (size_t i = FIRST_MARK; i < MARK_CELLS; i++)
		if (marks->cells[i].whole)
			return true;
	return false;
}

/* Enough of them would collide with a client's mark, and end its service. */
TEST(the_filters_of_programs_that_are_not_clients_leave_no_mark, .start = "--slots 100")
{
	const union bpf_attr pin = { .pathname = (uintptr_t)PUBLIC_TABLE };
	const struct marks *marks = mmap(NULL, CHUNK_SIZE, PROT_READ, MAP_SHARED,
					 (int)sys(SYS_bpf, BPF_OBJ_GET, &pin, sizeof(pin)), 0);

	CHECK(marks != MAP_FAILED);
	start_broker();
	finish(start_fork(add_two_filters));
	CHECK(!has_marks(marks));
	be_served_confined();
	in_a_child();
	CHECK(has_marks(marks));
}

TEST(setuid_makes_no_call_of_ours_once_no_daemon_has_been_found, .start = STOPPED)
{
	CHECK_EQ(install_rule(SYS_prctl, SECCOMP_RET_KILL_PROCESS), 0);
	expect_true_ids();
	forbid_opening();
	CHECK_OK(setuid(0));
	CHECK_OK(chroot("/"));
	expect_the_filters_answer();
}

/* Commands for the daemon, which a client could not run under its filter. */
static const char *const *plan;

static void let_the_plan_run(void)
{
	expect_served();
	take_turns();
}

static void enter_a_container_and_run(void)
{
	hide_the_hosts_pins();
	call_and_spring_the_trap();
}

static void run_the_plan(pid_t client)
{
	event_wait(&ready);
	for (const char *const *command = plan; *command; command++)
		daemon_command(*command);
	event_post(&go);
	finish(client);
	daemon_command("--hooks $HOOKS");
}

/* On the host and in a container, a client that has been served sleeps through the plan. */
static void after_the_plan(task_body *body)
{
	first_call = let_the_plan_run;
	trap = body;
	run_the_plan(start_fork(call_and_spring_the_trap));
	run_the_plan(start_inline_fork(enter_a_container_and_run, CLONE_NEWPID));
}

static void prepare(const char *const *commands)
{
	plan = commands;
	init_turns();
	start_broker();
}

static void be_served_everywhere(void)
{
	finish(start_fork(expect_served));
	finish_thread(start_thread(expect_served));
	expect_served();
}

/* The kernel takes a moment to detach a daemon's hooks, so each plan first replaces the client's.
 */
#define RELOAD "--hooks $HOOKS --slots 64"

TEST(a_later_inline_filter_kills_nobody_once_the_daemon_has_stopped)
{
	prepare((const char *[]){ RELOAD, "--hooks $HOOKS", "stop", NULL });
	after_the_plan(in_a_child);
}

TEST(a_later_inline_filter_kills_nobody_who_has_slept_through_reloads)
{
	prepare((const char *[]){ RELOAD, "--hooks $HOOKS", NULL });
	after_the_plan(in_a_child);
}

TEST(a_client_may_sleep_through_any_number_of_daemons)
{
	prepare((const char *[]){ "--hooks $HOOKS --slots 5000 --containers 2", "stop", "stop",
				  RELOAD, NULL });
	after_the_plan(be_served_everywhere);
}

TEST(a_daemon_that_sees_no_filters_adopts_nobody)
{
	prepare((const char *[]){ RELOAD, "--calls pid --hooks tracepoint", NULL });
	after_the_plan(in_a_child);
}

static void add_a_filter_while_no_hook_looks(void)
{
	be_served_confined();
	take_turns();
	forbid_opening();
	take_turns();
	survive();
}

static void add_one_in_a_container(void)
{
	hide_the_hosts_pins();
	add_a_filter_while_no_hook_looks();
}

static void stop_and_start(pid_t client)
{
	event_wait(&ready);
	daemon_command("stop");
	event_post(&go);
	event_wait(&ready);
	daemon_command("--hooks $HOOKS");
	event_post(&go);
	finish(client);
}

TEST(a_filter_that_came_between_two_daemons_kills_nobody)
{
	prepare(NULL);
	stop_and_start(start_fork(add_a_filter_while_no_hook_looks));
	stop_and_start(start_inline_fork(add_one_in_a_container, CLONE_NEWPID));
}

static void follow_the_daemon(void)
{
	be_served_confined();
	take_turns();
	CHECK_OK(sys(SYS_setresgid, 1, 1, 1));
	expect_not_bypassed(IDENTITY_GROUPS);
	for (int gid = 2; gid < 4; gid++) {
		take_turns();
		CHECK_OK(sys(SYS_setresgid, gid, gid, gid));
		expect_served();
		finish_thread(start_thread(expect_served));
	}
	in_a_child();
}

static void follow_the_daemon_in_a_container(void)
{
	hide_the_hosts_pins();
	follow_the_daemon();
}

static void stop_start_and_reload(pid_t client)
{
	static const char *const commands[] = { "stop", "--hooks $HOOKS",
						"--hooks $HOOKS --slots 64" };

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		event_wait(&ready);
		daemon_command(commands[i]);
		event_post(&go);
	}
	finish(client);
}

TEST(a_running_client_recovers_after_stop_start_and_reload)
{
	init_turns();
	start_broker();
	stop_start_and_reload(start_fork(follow_the_daemon));
	stop_start_and_reload(start_inline_fork(follow_the_daemon_in_a_container, CLONE_NEWPID));
}
