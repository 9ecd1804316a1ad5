// SPDX-License-Identifier: MIT
/* A confined client, with filters that come later and brokers that fail it. */
#include <sys/resource.h>
#include <time.h>

#include "support/broker.h"

#define FAKE_ERROR 99
#define THREADS 20

static struct event ready, go;
static pid_t broker;

static void init_events(void)
{
	event_init(&ready);
	event_init(&go);
}

/* Lets the other side do something. */
static void take_turns(void)
{
	event_post(&ready);
	event_wait(&go);
}

static void be_served_confined(void)
{
	confine();
	expect_served();
}

TEST(a_filter_that_came_through_exec_is_served_without_bpf)
{
	const int descriptors = count_descriptors();

	if (!exec_stage()) {
		start_broker();
		confine();
		exec_next_stage();
	}
	become_user(NOBODY);
	expect_served();
	finish_thread(start_thread(expect_served));
	finish(start_fork(expect_served));
	CHECK_EQ(count_descriptors(), descriptors);
}

TEST(only_the_refused_call_goes_to_the_kernel)
{
	start_broker();
	CHECK_EQ(install_rule(SYS_getuid, SECCOMP_RET_ERRNO | FAKE_ERROR), 0);
	for (int i = 0; !getpid_is_bypassed(); i++)
		CHECK_THAT(i, <, LONG_ABSENCE);
	CHECK_EQ((int)getuid(), -FAKE_ERROR);
}

static void forbid_opening(void)
{
	CHECK_EQ(install_rule(SYS_openat, SECCOMP_RET_KILL_PROCESS), 0);
	CHECK_EQ(install_rule(SYS_getppid, SECCOMP_RET_ERRNO | FAKE_ERROR), 0);
}

static void survive(void)
{
	CHECK_EQ(getppid(), -FAKE_ERROR);
	ask_for_long();
	CHECK_OK(setuid(0));
	CHECK_EQ(getppid(), -FAKE_ERROR);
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

static void hold_the_only_slot(void)
{
	expect_bypassed(IDENTITY_GROUPS);
	take_turns();
}

TEST(a_later_inline_filter_kills_nobody_when_the_table_is_full, .start = "--slots 1")
{
	init_events();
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

	init_events();
	start_broker();
	confine();
	thread = start_thread(forbid_opening_and_wait);
	event_wait(&ready);
	expect_true_ids();
	event_post(&go);
	finish_thread(thread);
}

TEST(a_filter_through_libc_ends_the_service)
{
	struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);

	start_broker();
	be_served_confined();
	CHECK_OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 1, &allow }));
	expect_not_bypassed(IDENTITY_GROUPS);
}

static void probe_in_vain(void)
{
	be_served_confined();
	CHECK_EQ(sys(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL), -EFAULT);
	CHECK_EQ(sys(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL), -EFAULT);
	expect_bypassed(IDENTITY_GROUPS);
	finish_thread(start_thread(expect_served));
}

TEST(a_failed_probe_changes_nothing)
{
	start_broker();
	finish(start_fork(probe_in_vain));
	daemon_command("--hooks tracepoint");
	finish(start_fork(probe_in_vain));
}

TEST(a_childs_filter_leaves_its_parent_served)
{
	start_broker();
	be_served_confined();
	in_a_child();
	expect_bypassed(IDENTITY_GROUPS);
}

TEST(a_promise_is_not_believed_of_an_inherited_filter, .prefix = "BYSYSCALL_SECCOMP=allow")
{
	if (!exec_stage()) {
		start_broker();
		confine();
		exec_next_stage();
	}
	expect_served();
}

TEST(a_promise_is_not_believed_of_a_filter_through_libc, .prefix = "BYSYSCALL_SECCOMP=allow")
{
	struct filter filter = { 0 };

	emit_load(&filter, NUMBER_AT);
	emit_rule(&filter, SYS_bpf, SECCOMP_RET_KILL_PROCESS);
	emit_return(&filter, SECCOMP_RET_ALLOW);
	CHECK_OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		       &(struct sock_fprog){ filter.length, filter.code }));
	expect_not_bypassed(IDENTITY_GROUPS);
	finish(start_fork(ask_for_long));
}

/* Returns how often the calls asked the broker, each of which may cost a wait. */
static unsigned int attempts_of(task_body *calls)
{
	struct spy_cell *cell = spy_begin();

	calls();
	spy_end(cell);
	return spy_count(cell, SYS_connect);
}

static void expect_no_attempt(void)
{
	CHECK_EQ(attempts_of(expect_true_ids), 0);
}

static void expect_a_bounded_wait(void)
{
	const time_t start = time(NULL);
	unsigned int attempts;

	confine();
	/* Enrolment comes first, and waits for any hook that has been preempted. */
	while (!(attempts = attempts_of(expect_true_ids)))
		CHECK_THAT(time(NULL) - start, <, 5);
	CHECK_EQ(attempts, 1);
	CHECK_THAT(time(NULL) - start, <, 5);
	for (int i = 0; i < THREADS; i++)
		finish_thread(start_thread(expect_no_attempt));
	CHECK_THAT(attempts_of(ask_for_long), <=, 4);
	expect_true_ids();
}

TEST(an_absent_broker_costs_one_attempt)
{
	expect_a_bounded_wait();
}

static void signal_broker(int signal, int state)
{
	CHECK_OK(kill(broker, signal));
	CHECK_OK(waitid(P_PID, broker, &(siginfo_t){ 0 }, state));
}

TEST(a_stopped_broker_costs_a_few_waits_and_serves_when_it_continues)
{
	broker = start_broker();
	signal_broker(SIGSTOP, WSTOPPED);
	expect_a_bounded_wait();
	signal_broker(SIGCONT, WCONTINUED);
	expect_served();
	finish_thread(start_thread(expect_served));
}

TEST(a_killed_broker_is_not_missed_by_those_whom_it_has_served)
{
	broker = start_broker();
	be_served_confined();
	signal_broker(SIGKILL, WEXITED);
	expect_bypassed(IDENTITY_GROUPS);
	finish_thread(start_thread(expect_served));
	finish(start_fork(expect_served));
}

static void outlast_the_broker(void)
{
	hide_the_hosts_pins();
	expect_a_bounded_wait();
	take_turns();
	expect_served();
}

TEST(a_container_finds_a_restarted_broker)
{
	pid_t client;

	init_events();
	broker = start_broker();
	signal_broker(SIGKILL, WEXITED);
	client = start_fork(outlast_the_broker);
	event_wait(&ready);
	start_broker();
	event_post(&go);
	finish(client);
	finish(start_fork(be_served_confined));
}

/* Connections stay in the queue after they have been closed. */
static void fill_the_queue(void)
{
	long fd;

	for (int i = 0; (fd = connect_to_broker(SOCK_NONBLOCK)) >= 0; i++) {
		CHECK_THAT(i, <, 2 * SOMAXCONN);
		sys(SYS_close, fd);
	}
	CHECK_EQ(fd, -EAGAIN);
}

TEST(a_full_queue_costs_no_answer_and_the_broker_works_it_off)
{
	broker = start_broker();
	signal_broker(SIGSTOP, WSTOPPED);
	fill_the_queue();
	finish(start_fork(expect_a_bounded_wait));
	signal_broker(SIGCONT, WCONTINUED);
	CHECK_EQ(sys(SYS_read, connect_to_broker(0), &(char){ 0 }, 1), 0);
	be_served_confined();
}

static void ask_and_never_read(void)
{
	expect_bypassed(IDENTITY_GROUPS); /* so that each is sent a descriptor */
	for (int i = 0; i < 100; i++)
		CHECK_OK(connect_to_broker(0));
	take_turns();
}

TEST(clients_that_never_read_do_not_hold_the_broker_up)
{
	init_events();
	start_broker();
	start_fork(ask_and_never_read);
	event_wait(&ready);
	be_served_confined();
}

TEST(a_client_without_a_spare_descriptor_stays_right)
{
	int lowest;

	start_broker();
	confine();
	lowest = dup(STDERR_FILENO);
	close(lowest);
	/* There is room for the socket, but not for the table. */
	CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ lowest + 1, lowest + 1 }));
	expect_not_bypassed(IDENTITY_GROUPS);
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
	init_events();
	start_broker();
	stop_start_and_reload(start_fork(follow_the_daemon));
	stop_start_and_reload(start_inline_fork(follow_the_daemon_in_a_container, CLONE_NEWPID));
}

static void be_a_member(void)
{
	confine();
	become_user(NOBODY);
	expect_served();
}

static void be_a_stranger(void)
{
	confine();
	become_user(NOBODY - 1);
	expect_not_bypassed(IDENTITY_GROUPS);
	CHECK_EQ(sys(SYS_read, connect_to_broker(0), &(char){ 0 }, 1), 0);
}

TEST(only_the_chosen_group_is_served, .start = "--group 65534")
{
	start_broker();
	finish(start_fork(be_a_member));
	finish(start_fork(be_a_stranger));
}

TEST(the_broker_serves_a_group_that_it_is_not_in, .start = "--group root")
{
	start_broker();
	finish(start_fork(be_a_stranger));
	be_served_confined();
}
