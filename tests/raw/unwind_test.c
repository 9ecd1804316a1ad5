// SPDX-License-Identifier: MIT
/* Cancellation and backtraces unwind from every instruction of a call. */
#include <execinfo.h>

/* Natively too, nothing unwinds from arm64's vDSO. */
#ifdef __aarch64__
#define WITHOUT_VDSO
#endif

#include "timers.h"
#include "workload.h"

#define THREADS 1000
#define BACKTRACES 2000

static struct event looping, finished;
static int cleanups, zeroes;

static void loop_over_reads(void)
{
	char byte;

	event_post(&looping);
	for (;;)
		CHECK_EQ(read(zeroes, &byte, 1), 1);
}

static void loop_asynchronously(void)
{
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
	/* Not event_post(), whose generated code has no unwind information. */
	CHECK_EQ(write(looping.pipe[1], "", 1), 1);
	for (;;)
		make_calls();
}

static void count_cleanup(const int *unused)
{
	(void)unused;
	cleanups++;
}

/* Volatile, so that the loop has its own frame: a cleanup covers only the calls in its scope. */
static task_body *volatile loop;

static void loop_with_cleanup(void)
{
	__attribute__((cleanup(count_cleanup), unused)) int guard = 0;

	loop();
}

static void cancel_threads(task_body *body)
{
	unsigned int seed = test_seed();

	loop = body;
	event_init(&looping);
	for (int i = 0; i < THREADS; i++) {
		pthread_t thread = start_thread(loop_with_cleanup);
		void *result;

		event_wait(&looping);
		/* This waits for nothing. It only picks the moment. */
		usleep(rand_r(&seed) % 30);
		CHECK_EQ(pthread_cancel(thread), 0);
		CHECK_EQ(pthread_join(thread, &result), 0);
		CHECK(result == PTHREAD_CANCELED);
	}
	CHECK_EQ(cleanups, THREADS);
}

TEST_IN_MODES_AND_HOOK_STYLES(deferred_cancellation_runs_every_cleanup)
{
	CHECK_OK(zeroes = open("/dev/zero", O_RDONLY));
	cancel_threads(loop_over_reads);
}

TEST_IN_MODES_AND_HOOK_STYLES(asynchronous_cancellation_runs_every_cleanup)
{
	prepare_calls();
	cancel_threads(loop_asynchronously);
}

static void *volatile caller;
static int backtraces, cut_short;
static volatile bool is_finished;

static void take_backtrace(int signal)
{
	void *frames[64];
	int depth = backtrace(frames, ARRAY_SIZE(frames)), count;

	(void)signal;
	while (depth && frames[depth - 1] != caller)
		depth--;
	__atomic_add_fetch(&cut_short, !depth, __ATOMIC_RELAXED);
	count = __atomic_add_fetch(&backtraces, 1, __ATOMIC_RELAXED);
	if (count == BACKTRACES) {
		is_finished = true;
		event_post(&finished);
	} else if (count % timer_count == 0) {
		arm_timers();
	}
}

static __attribute__((noinline)) void call_until_finished(void)
{
	caller = __builtin_return_address(0);
	arm_timers();
	while (!is_finished)
		make_calls();
}

static __attribute__((noinline)) void read_until_finished(void)
{
	char byte;

	caller = __builtin_return_address(0);
	arm_timers();
	CHECK_EQ(read(finished.pipe[0], &byte, 1), 1);
}

static void expect_whole_backtraces(task_body *body, int signals)
{
	const struct sigaction action = { .sa_handler = take_backtrace, .sa_flags = SA_RESTART };
	void *frame;

#ifdef __aarch64__
	if (signals > 1)
		skip("on arm64 a backtrace through another handler fails natively too");
#endif
	/* The first one loads the unwinder, which a handler must not do. */
	backtrace(&frame, 1);
	prepare_calls();
	event_init(&finished);
	for (int i = 0; i < signals; i++)
		add_timer(i ? SIGUSR2 : SIGUSR1, &action);
	body();
	CHECK_EQ(backtraces, BACKTRACES);
	CHECK_EQ(cut_short, 0);
}

TEST_IN_MODES_AND_HOOK_STYLES(a_handlers_backtrace_reaches_the_caller)
{
	expect_whole_backtraces(call_until_finished, 1);
}

TEST_IN_MODES_AND_HOOK_STYLES(backtraces_of_two_signals_at_once_reach_the_caller)
{
	expect_whole_backtraces(call_until_finished, 2);
}

TEST_IN_MODES_AND_HOOK_STYLES(backtraces_from_a_restarted_read_reach_the_caller)
{
	expect_whole_backtraces(read_until_finished, 2);
}
