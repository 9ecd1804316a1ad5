// SPDX-License-Identifier: MIT
/* A confined client, with inherited filters that refuse it and brokers that fail it. */
#include <sys/resource.h>

#include "../support/clients.h"
#include "query.h"

#define SCRIPT_LENGTH 100
#define SHORT_WAIT_MILLISECONDS 2

static void be_served_as_a_user(void)
{
	CHECK_EQ(count_descriptors(), variant);
	become_user(NOBODY);
	be_served_everywhere();
	CHECK_EQ(count_descriptors(), variant);
}

TEST(a_filter_that_came_through_exec_is_served_without_bpf)
{
	start_broker();
	variant = count_descriptors();
	run_client(HARDENED, be_served_as_a_user);
}

TEST(a_filter_that_allows_bpf_needs_no_broker)
{
	CHECK_EQ(install_rule(SYS_socket, SECCOMP_RET_KILL_PROCESS), 0);
	run_client(ON_THE_HOST, be_served_everywhere);
}

static void find_no_means(void)
{
	CHECK(status_says("a call that it takes to be served"));
	expect_only_the_programs_calls();
}

static void inherit_a_fatal_filter(void)
{
	CHECK_EQ(install_rule((int)variant, SECCOMP_RET_KILL_PROCESS), 0);
	run_client(HARDENED, find_no_means);
	run_client(IN_A_CONTAINER, find_no_means);
}

TEST(an_inherited_filter_may_kill_any_call_that_it_takes_to_connect)
{
	static const int calls[] = { SYS_socket,  SYS_connect, SYS_ppoll,
				     SYS_recvmsg, SYS_madvise, SYS_wait4 };

	start_broker();
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		variant = calls[i];
		finish(start_fork(inherit_a_fatal_filter));
	}
}

static void be_refused_getuid(void)
{
	CHECK(becomes_served());
	CHECK_EQ((int)getuid(), -FAKE_ERROR);
	CHECK_EQ(geteuid(), 0);
}

TEST(only_the_refused_call_goes_to_the_kernel)
{
	start_broker();
	CHECK_EQ(install_rule(SYS_getuid, SECCOMP_RET_ERRNO | FAKE_ERROR), 0);
	for (enum setting setting = 0; setting < SETTINGS; setting++)
		run_client(setting, be_refused_getuid);
}

static void probe_in_vain(void)
{
	expect_served();
	CHECK_EQ(sys(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL), -EFAULT);
	CHECK_EQ(sys(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL), -EFAULT);
	be_served_everywhere();
}

TEST(a_failed_probe_changes_nothing)
{
	start_broker();
	run_client(HARDENED, probe_in_vain);
	daemon_command("--hooks tracepoint");
	run_client(HARDENED, probe_in_vain);
}

TEST(a_promise_is_not_believed_of_an_inherited_filter, .prefix = "BYSYSCALL_SECCOMP=allow")
{
	start_broker();
	run_client(HARDENED, be_served_everywhere);
}

static void break_the_promise(void)
{
	kill_through_libc(SYS_wait4);
	finish_thread(start_thread(expect_only_the_programs_calls));
	CHECK(was_lucky(start_fork(expect_only_the_programs_calls)));
}

TEST(a_promise_is_not_believed_of_a_filter_through_libc, .prefix = "BYSYSCALL_SECCOMP=allow")
{
	run_client(ON_THE_HOST, break_the_promise);
}

static void get_the_table(void)
{
	CHECK(has_table());
}

/* The broker's hang-up races with the client's tries. */
TEST(no_client_misses_a_broker_that_is_there)
{
	start_broker();
	for (int i = 0; i < (getenv("IN_GUEST") ? 150 : 1500); i++)
		run_client(HARDENED, get_the_table);
}

static void never_look_again(void)
{
	CHECK(status_says(getenv(BROKER_IS_STOPPED) ? "in time" : "no broker listens"));
	unsetenv(BROKER_IS_STOPPED);
	take_turns();
	expect_only_the_programs_calls();
	finish_thread(start_thread(expect_only_the_programs_calls));
	finish(start_fork(expect_only_the_programs_calls));
	exec_client(be_served_everywhere);
}

TEST(a_client_that_found_no_broker_is_served_only_after_its_next_exec)
{
	init_turns();
	for (enum setting setting = HARDENED; setting < SETTINGS; setting++) {
		const pid_t client = start_client(setting, never_look_again);
		pid_t broker;

		event_wait(&ready);
		broker = start_broker();
		event_post(&go);
		finish(client);
		signal_broker(broker, SIGKILL);
	}
}

TEST(a_client_that_found_the_broker_stopped_is_served_only_after_its_next_exec)
{
	const pid_t broker = start_broker();

	init_turns();
	for (enum setting setting = HARDENED; setting < SETTINGS; setting++) {
		pid_t client;

		signal_broker(broker, SIGSTOP);
		client = start_client(setting, never_look_again);
		event_wait(&ready);
		signal_broker(broker, SIGCONT);
		event_post(&go);
		finish(client);
	}
}

/* How many milliseconds the daemon would have a client wait for the broker. */
static unsigned int broker_timeout(bool has_waited)
{
	struct connect_query query = { .has_waited = has_waited };

	CHECK_EQ(query_daemon(&query), ENROL_OK);
	return query.timeout_ms;
}

static void give_up_on_the_broker(void)
{
	CHECK(status_says("in time"));
	expect_not_bypassed(IDENTITY_GROUPS);
}

/* confined.bats watches the waits themselves. */
TEST(only_the_first_client_waits_long_for_a_stopped_broker)
{
	const pid_t broker = start_broker();
	const unsigned int long_wait = broker_timeout(false);

	CHECK_THAT(long_wait, >, SHORT_WAIT_MILLISECONDS);
	CHECK_THAT(long_wait + SCRIPT_LENGTH * SHORT_WAIT_MILLISECONDS, <, 1000);
	signal_broker(broker, SIGSTOP);
	for (int i = 0; i < SCRIPT_LENGTH; i++) {
		run_client(i % 2 ? HARDENED : IN_A_CONTAINER, give_up_on_the_broker);
		CHECK_THAT(broker_timeout(false), <=, SHORT_WAIT_MILLISECONDS);
		CHECK_EQ(broker_timeout(true), 0);
	}
	signal_broker(broker, SIGCONT);
	CHECK_EQ(broker_timeout(false), long_wait);
	run_client(HARDENED, be_served_everywhere);
}

static void be_served_before_and_after(void)
{
	be_served_for_a_while();
	be_served_everywhere();
}

TEST(a_client_that_has_its_table_needs_no_broker_even_after_a_reload)
{
	init_turns();
	for (enum setting setting = HARDENED; setting < SETTINGS; setting++) {
		const pid_t broker = start_broker();
		const pid_t client = start_client(setting, be_served_before_and_after);

		event_wait(&ready);
		signal_broker(broker, SIGKILL);
		daemon_command(setting == HARDENED ? "--hooks $HOOKS --slots 64"
						   : "--hooks $HOOKS");
		event_post(&go);
		finish(client);
	}
}

static void start_one_client_with_each_broker(void)
{
	finish(start_client(ON_THE_HOST, be_served_everywhere));
	take_turns();
	finish(start_client(ON_THE_HOST, be_served_everywhere));
}

TEST(a_container_finds_a_restarted_broker)
{
	const pid_t broker = start_broker();
	pid_t container;

	init_turns();
	container = start_client(IN_A_CONTAINER, start_one_client_with_each_broker);
	event_wait(&ready);
	signal_broker(broker, SIGKILL);
	start_broker();
	event_post(&go);
	finish(container);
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
	const pid_t broker = start_broker();

	signal_broker(broker, SIGSTOP);
	fill_the_queue();
	run_client(HARDENED, give_up_on_the_broker);
	signal_broker(broker, SIGCONT);
	run_client(HARDENED, be_served_everywhere);
}

TEST(clients_that_never_read_do_not_hold_the_broker_up)
{
	start_broker();
	/* We have read the query, so each is sent a descriptor. */
	for (int i = 0; i < 100; i++)
		CHECK_OK(connect_to_broker(0));
	run_client(HARDENED, be_served_everywhere);
}

TEST(a_client_without_a_spare_descriptor_stays_right)
{
	int lowest;

	start_broker();
	lowest = dup(STDERR_FILENO);
	close(lowest);
	/* There is room for the socket, but not for the table. */
	CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ lowest + 1, lowest + 1 }));
	run_client(HARDENED, expect_only_the_programs_calls);
}
