// SPDX-License-Identifier: MIT
/* --raw answers inline instructions. suites.bats runs the identity tests under it as well. */
#include "../support/times.h"

#define RAW "LD_PRELOAD= bysyscall run --raw --"

static void ask_inline(void)
{
	struct timespec time;

	CHECK((arch_syscall)(SYS_getpid, 0, 0, 0, 0, 0, 0) > 0);
	CHECK_EQ((arch_syscall)(SYS_clock_gettime, THREAD, (long)&time, 0, 0, 0, 0), 0);
	/* Inside libc. */
	getpid();
	geteuid();
}

static bool makes_no_syscall(task_body *ask)
{
	struct spy_cell *cell = spy_begin();

	ask();
	return spy_proves_bypass(cell);
}

static bool is_bypassed(task_body *ask)
{
	return SOON(makes_no_syscall(ask), 1);
}

static void ask_libcs_clock(void)
{
	our_clock(THREAD);
}

static void expect_inline_bypassed(void)
{
	CHECK(is_bypassed(ask_inline));
	CHECK_THAT(our_clock(THREAD), <, kernel_clock(THREAD) + 2 * MILLISECOND);
}

TEST(inline_calls_make_no_syscall_for_an_ordinary_user, .prefix = "setpriv --reuid 65534 env " RAW)
{
	burn(20 * MILLISECOND);
	expect_inline_bypassed();
	/* The second thread gets the first one's TLS, and must not get its time. */
	finish_thread(start_thread(ask_libcs_clock));
	finish_thread(start_thread(expect_inline_bypassed));
	finish(start_fork(expect_inline_bypassed));
}

static struct event has_asked, may_end;
static void *old_tls;
static long old_tid;

static void ask_and_linger(void)
{
	expect_inline_bypassed();
	old_tls = __builtin_thread_pointer();
	old_tid = sys(SYS_gettid);
	event_post(&has_asked);
	event_wait(&may_end);
	sys(SYS_exit, 0);
}

static int ask_on_old_tls(void *unused)
{
	(void)unused;
	CHECK_THAT(our_clock(THREAD), <, kernel_clock(THREAD) + 2 * MILLISECOND);
	expect_true_ids();
	event_post(&may_end);
	while (!sys(SYS_tkill, old_tid, 0))
		sched_yield();
	expect_bypassed(IDENTITY_GROUPS);
	event_post(&has_asked);
	return 0;
}

/* Some kernels wake pthread_join() before the exit hook runs. Lingering holds that gap open. */
TEST(a_thread_may_get_the_tls_of_one_that_has_not_quite_ended, .prefix = RAW)
{
	static char stack[256 * 1024] __attribute__((aligned(16)));

	event_init(&has_asked);
	event_init(&may_end);
	start_thread(ask_and_linger);
	event_wait(&has_asked);
	CHECK_OK(clone(ask_on_old_tls, stack + sizeof(stack),
		       CLONE_VM | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SETTLS, NULL,
		       NULL, old_tls));
	event_wait(&has_asked);
}

TEST(the_thread_clock_inside_the_vdso_is_reached, .prefix = RAW)
{
	CHECK(is_bypassed(ask_libcs_clock));
}

TEST(the_thread_clock_is_true_and_never_goes_back, .prefix = RAW)
{
	static struct timespec far_from_the_stack;
	long last = 0;

	for (int i = 0; i < 20000; i++) {
		long before = kernel_clock(THREAD), answer = our_clock(THREAD);

		CHECK(answer >= last && answer > before - 100 * MICROSECOND);
		CHECK_THAT(answer, <, kernel_clock(THREAD) + 1100 * MICROSECOND);
		last = answer;
		if (i % 50 == 0) {
			clock_gettime(THREAD, &far_from_the_stack);
			last = far_from_the_stack.tv_sec * 1000 * MILLISECOND +
			       far_from_the_stack.tv_nsec;
			CHECK_THAT(last, >=, answer);
		} else if (i % 333 == 0) {
			usleep(1500);
		}
	}
}

TEST(the_preload_and_the_runtime_share_a_slot, .prefix = "bysyscall run --raw --")
{
	expect_bypassed(IDENTITY_GROUPS);
	CHECK(is_bypassed(ask_inline));
}

TEST(without_a_daemon_it_falls_back, .start = STOPPED, .prefix = RAW)
{
	expect_not_bypassed(IDENTITY_GROUPS);
}
