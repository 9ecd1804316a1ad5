// SPDX-License-Identifier: MIT
/* A signal that lands inside a hooked call is delivered as it is natively, and the hook holds. */
#include "timers.h"
#include "workload.h"

#define SIGNALS 2000

static volatile int handled;

static void call_in_handler(int signal)
{
	(void)signal;
	make_calls();
	__atomic_add_fetch(&handled, 1, __ATOMIC_RELAXED);
}

TEST_IN_MODES_AND_HOOK_STYLES(no_call_escapes_while_signals_rain)
{
	prepare_calls();
	add_timer(SIGUSR1, &(struct sigaction){ .sa_handler = call_in_handler });
	add_timer(SIGUSR2, &(struct sigaction){ .sa_handler = call_in_handler,
						.sa_flags = SA_RESTART | SA_NODEFER });
	for (int round = 1; round <= SIGNALS; round++) {
		arm_timers();
		while (handled < 2 * round)
			make_calls();
	}
	CHECK_EQ(handled, 2 * SIGNALS);
}

/* A signal that is delivered a second time meets the default action, and kills the case. */
TEST_IN_MODES_AND_HOOK_STYLES(a_one_shot_handler_runs_exactly_once)
{
	const struct sigaction once = { .sa_handler = call_in_handler, .sa_flags = SA_RESETHAND };
	struct sigaction old;

	prepare_calls();
	add_timer(SIGUSR1, &once);
	for (int round = 1; round <= SIGNALS; round++) {
		arm_timers();
		while (handled < round)
			make_calls();
		CHECK_OK(sigaction(SIGUSR1, &once, &old));
		CHECK(old.sa_handler == SIG_DFL);
		CHECK_EQ(handled, round);
	}
}

static struct event batch_handled;
static pthread_t receiver;
static volatile int last_of_batch;

static void expect_next_value(int signal, siginfo_t *info, void *context)
{
	(void)context;
	CHECK_EQ(info->si_signo, signal);
	CHECK_EQ(info->si_code, SI_QUEUE);
	CHECK_EQ(info->si_pid, expected.pid);
	CHECK_EQ(info->si_value.sival_int, ++handled);
	if (handled == last_of_batch)
		event_post(&batch_handled);
}

static void send_batches(void)
{
	unsigned int seed = test_seed();

	for (int sent = 0; sent < SIGNALS;) {
		last_of_batch = sent + 2 + rand_r(&seed) % 8;
		/* This waits for nothing. It only picks the moment. */
		usleep(rand_r(&seed) % 30);
		while (sent < last_of_batch)
			CHECK_EQ(pthread_sigqueue(receiver, SIGRTMIN,
						  (union sigval){ .sival_int = ++sent }),
				 0);
		event_wait(&batch_handled);
	}
}

TEST_IN_MODES_AND_HOOK_STYLES(queued_signals_keep_their_order_and_values)
{
	const struct sigaction action = { .sa_sigaction = expect_next_value,
					  .sa_flags = SA_SIGINFO };
	pthread_t sender;

	prepare_calls();
	event_init(&batch_handled);
	CHECK_OK(sigaction(SIGRTMIN, &action, NULL));
	receiver = pthread_self();
	sender = start_thread(send_batches);
	while (handled < SIGNALS)
		make_calls();
	finish_thread(sender);
	CHECK_EQ(handled, last_of_batch);
}

static void install_with_full_mask(int signal)
{
	struct sigaction action = { .sa_handler = call_in_handler };

	sigfillset(&action.sa_mask);
	CHECK_OK(sigaction(signal, &action, NULL));
}

TEST_IN_MODES(a_handler_can_be_replaced_while_its_signal_arrives)
{
	prepare_calls();
	add_timer(SIGUSR1, &(struct sigaction){ .sa_handler = call_in_handler });
	for (int round = 1; round <= SIGNALS; round++) {
		arm_timers();
		while (handled < round)
			install_with_full_mask(SIGUSR1);
	}
}

static void install_and_raise(void)
{
	prepare_calls();
	install_with_full_mask(SIGUSR1);
	CHECK_EQ(sys(SYS_kill, sys(SYS_getpid), SIGUSR1), 0);
}

TEST_IN_MODES(a_vfork_childs_own_handler_may_block_every_signal)
{
	finish(start_vfork(install_and_raise));
	CHECK_EQ(handled, 1);
}

static __thread volatile int handled_by_thread;

static void count_in_tls(int signal)
{
	(void)signal;
	getppid();
	handled_by_thread++;
}

TEST_IN_MODES_AND_HOOK_STYLES(a_sigsys_from_a_timer_waits_for_the_hook)
{
	add_timer(SIGSYS, &(struct sigaction){ .sa_handler = count_in_tls });
	for (int round = 1; round <= SIGNALS; round++) {
		arm_timers();
		while (handled_by_thread < round)
			getppid();
	}
}
