// SPDX-License-Identifier: MIT
/* A confined client, with filters that refuse it and brokers that fail it. */
#include <dlfcn.h>
#include <sys/resource.h>
#include <time.h>

#include "support/broker.h"

#define THREADS 20

static pid_t broker;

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
	kill_through_libc(SYS_bpf);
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

static void get_the_table(void)
{
	const char *(*status)(void) = dlsym(RTLD_DEFAULT, "bysyscall_status");

	confine();
	CHECK(!strstr(status() ?: "", "broker"));
}

/* The broker's hang-up races with the client's tries. */
TEST(no_first_enrolment_misses_a_broker_that_is_there)
{
	start_broker();
	for (int i = 0; i < 1500; i++)
		finish(start_fork(get_the_table));
}

TEST(an_absent_broker_costs_one_attempt)
{
	expect_a_bounded_wait();
}

TEST(a_stopped_broker_costs_a_container_a_few_waits_and_serves_when_it_continues)
{
	broker = start_broker();
	signal_broker(broker, SIGSTOP);
	finish(start_fork(expect_a_bounded_wait));
	hide_the_hosts_pins();
	expect_a_bounded_wait();
	signal_broker(broker, SIGCONT);
	expect_served();
	finish_thread(start_thread(expect_served));
}

static void outlast_a_slow_broker(void)
{
	be_served_confined();
	take_turns();
	CHECK_THAT(attempts_of(ask_for_long), >, 1);
	CHECK_OK(kill(broker, SIGCONT));
	expect_served();
}

TEST(a_service_that_has_once_been_served_outlasts_a_slow_broker)
{
	pid_t client;

	init_turns();
	broker = start_broker();
	client = start_fork(outlast_a_slow_broker);
	event_wait(&ready);
	signal_broker(broker, SIGSTOP);
	daemon_command("--hooks $HOOKS --slots 64");
	event_post(&go);
	finish(client);
}

TEST(a_killed_broker_is_not_missed_by_those_whom_it_has_served)
{
	broker = start_broker();
	be_served_confined();
	signal_broker(broker, SIGKILL);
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

	init_turns();
	broker = start_broker();
	signal_broker(broker, SIGKILL);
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
	signal_broker(broker, SIGSTOP);
	fill_the_queue();
	finish(start_fork(expect_a_bounded_wait));
	signal_broker(broker, SIGCONT);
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
	init_turns();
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
