// SPDX-License-Identifier: MIT
/* The CPU-time calls make no syscall, and agree with the kernel. */
#include "../support/times.h"

#define TOLERANCE (100 * MICROSECOND)
/* What a hypervisor can steal within the life of a process's sample, and a margin. */
#define WORST_ERROR (MILLISECOND + TOLERANCE)

static volatile bool stopping;
static clockid_t chosen_clock;

static void ask_clock(void)
{
	our_clock(chosen_clock);
}

static void ask_threads_usage(void)
{
	our_usage(RUSAGE_THREAD);
}

static void ask_the_rest(void)
{
	struct tms ticks;

	our_usage(RUSAGE_SELF);
	times(&ticks);
	times(NULL);
	CHECK_OK(clock());
}

/* Samples are renewed now and then, so it is enough that some run of calls makes no syscall. */
static bool makes_no_syscall(task_body *ask)
{
	struct spy_cell *cell = spy_begin();

	for (int i = 0; i < 4; i++)
		ask();
	return spy_proves_bypass(cell);
}

static bool is_bypassed(task_body *ask)
{
	return SOON(makes_no_syscall(ask), 4);
}

static void expect_never_bypassed(task_body *ask)
{
	for (int i = 0; i < 10000; i++) {
		struct spy_cell *cell = spy_begin();

		ask();
		CHECK(spy_end(cell));
	}
}

static bool clock_is_bypassed(clockid_t clock)
{
	chosen_clock = clock;
	return is_bypassed(ask_clock);
}

static bool is_emulated_arm64(void)
{
#ifdef __aarch64__
	return getenv("IN_GUEST");
#else
	return false;
#endif
}

static bool the_rest_is_bypassed(void)
{
	return is_bypassed(ask_the_rest) && (is_emulated_arm64() || is_bypassed(ask_threads_usage));
}

TEST(a_threads_usage_is_bypassed)
{
	if (is_emulated_arm64())
		skip("emulated arm64 is too slow to count its calls within a thread's sample");
	CHECK(is_bypassed(ask_threads_usage));
}

static void expect_all_bypassed(void)
{
	clockid_t clock;

	pthread_getcpuclockid(pthread_self(), &clock);
	CHECK(clock_is_bypassed(clock));
	for (int pid = 0; pid < 2; pid++) {
		clock_getcpuclockid(pid ? (pid_t)sys(SYS_getpid) : 0, &clock);
		CHECK(clock_is_bypassed(clock));
	}
	CHECK(clock_is_bypassed(THREAD) && clock_is_bypassed(PROCESS));
	CHECK(the_rest_is_bypassed());
}

TEST(every_call_is_bypassed_in_threads_and_children)
{
	become_user(NOBODY);
	expect_all_bypassed();
	finish_thread(start_thread(expect_all_bypassed));
	finish(start_fork(expect_all_bypassed));
}

TEST(a_process_can_opt_out, .prefix = "BYSYSCALL_CALLS=pid,creds")
{
	chosen_clock = THREAD;
	expect_never_bypassed(ask_clock);
	expect_bypassed(IDENTITY_GROUPS);
}

/* The answer's distance from what the kernel said just before and just after. */
static long error_of(clockid_t clock)
{
	long before = kernel_clock(clock), answer = our_clock(clock), after = kernel_clock(clock);

	return answer < before ? before - answer : answer > after ? answer - after : 0;
}

static void expect_accuracy(void (*between)(int))
{
	int strays = 0;

	for (int i = 0; i < 20000; i++) {
		long error = error_of(THREAD);

		CHECK_THAT(error, <, 2 * TOLERANCE);
		strays += error > TOLERANCE;
		between(i);
	}
	CHECK_THAT(strays, <=, 20);
}

static void nap_sometimes(int turn)
{
	if (turn % 100 == 0)
		usleep(300);
}

TEST(sleeping_does_not_count)
{
	expect_accuracy(nap_sometimes);
}

/* A longer sleep outlasts the sample, and so says nothing of the hook. */
TEST(even_a_brief_sleep_sends_the_next_call_to_the_kernel)
{
	CHECK(clock_is_bypassed(THREAD));
	CHECK_OK(prctl(PR_SET_TIMERSLACK, 1));
	for (int i = 0; i < 500; i++) {
		long switches = kernel_usage(RUSAGE_THREAD).ru_nvcsw;
		struct spy_cell *cell;

		usleep(10 + i % 50);
		if (kernel_usage(RUSAGE_THREAD).ru_nvcsw == switches)
			continue;
		cell = spy_begin();
		our_clock(THREAD);
		CHECK(spy_end(cell));
	}
}

static void spin_briefly_and_yield(void)
{
	while (!stopping) {
		burn(300 * MICROSECOND);
		sched_yield();
	}
}

static void yield_sometimes(int turn)
{
	if (turn % 100 == 0)
		sched_yield();
}

TEST(waiting_for_a_cpu_does_not_count)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	CHECK_OK(sched_setaffinity(0, sizeof(one), &one));
	start_thread(spin_briefly_and_yield);
	expect_accuracy(yield_sometimes);
}

static void burn_20_milliseconds(void)
{
	burn(20 * MILLISECOND);
}

TEST(process_time_includes_silent_threads_that_have_exited)
{
	long before = our_clock(PROCESS);
	struct rusage usage;

	finish_thread(start_thread(burn_20_milliseconds));
	usage = our_usage(RUSAGE_SELF);
	before += 20 * MILLISECOND - WORST_ERROR;
	CHECK_THAT(nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime), >, before);
	CHECK_THAT(our_clock(PROCESS), >, before);
	CHECK_THAT(clock() * MICROSECOND, >, before);
}

TEST(process_time_follows_a_silent_thread_that_is_running)
{
	pthread_t thread = start_thread(spin_briefly_and_yield);
	clockid_t its_clock;

	pthread_getcpuclockid(thread, &its_clock);
	while (our_clock(PROCESS) - our_clock(THREAD) < 20 * MILLISECOND)
		continue;
	/* Another thread's clock is the kernel's business. */
	CHECK_EQ(error_of(its_clock), 0);
	CHECK_THAT(our_clock(its_clock), >, 20 * MILLISECOND - 2 * WORST_ERROR);
}

static void expect_own_small_times(void)
{
	struct rusage usage = our_usage(RUSAGE_SELF);
	long thread = our_clock(THREAD), process = our_clock(PROCESS);
	struct tms ticks;
	long most;

	times(&ticks);
	most = kernel_clock(PROCESS) + WORST_ERROR;
	CHECK(thread < most && process < most);
	CHECK_THAT(nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime), <, most);
	CHECK_THAT((ticks.tms_utime + ticks.tms_stime) * 10 * MILLISECOND, <, most);
}

TEST(children_start_near_zero)
{
	burn(200 * MILLISECOND);
	expect_all_bypassed();
	finish(start_inline_fork(expect_own_small_times, 0));
	finish(start_vfork(expect_own_small_times));
	CHECK_THAT(error_of(THREAD), <, WORST_ERROR);
}

TEST(user_and_system_time_add_up_and_follow_the_kernels_split)
{
	static char page[4096];
	int zero = open("/dev/zero", O_RDONLY);

	for (int who = RUSAGE_SELF; who <= RUSAGE_THREAD; who++) {
		while (kernel_clock(THREAD) < (who + 1) * 200 * MILLISECOND) {
			long before = kernel_clock(THREAD);
			struct rusage usage = our_usage(who);
			long sum = nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime);

			CHECK(sum > before - WORST_ERROR &&
			      sum < kernel_clock(THREAD) + WORST_ERROR);
			CHECK_OK(read(zero, page, sizeof(page)));
		}
		CHECK_THAT(labs(nanoseconds(our_usage(who).ru_stime) -
				nanoseconds(kernel_usage(who).ru_stime)),
			   <, 20 * MILLISECOND);
	}
}

TEST(a_fallback_of_getrusage_keeps_up_with_the_clock)
{
	struct rusage *unproven =
		mmap(NULL, 200 << 12, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int behind = 0;

	for (int i = 0; i < 200; i++, unproven = (void *)unproven + 4096) {
		long start = our_clock(THREAD), clock;

		while ((clock = our_clock(THREAD)) < start + 3 * TOLERANCE)
			continue;
		getrusage(RUSAGE_THREAD, unproven);
		behind += nanoseconds(unproven->ru_utime) + nanoseconds(unproven->ru_stime) <
			  clock - TOLERANCE;
	}
	CHECK_THAT(behind, <, 20);
}

static void nap_until_stopped(void)
{
	while (!stopping)
		usleep(200);
}

TEST(context_switches_are_exact)
{
	start_thread(nap_until_stopped);
	for (int i = 0; i < 20000; i++) {
		int who = i / 8 % 2 ? RUSAGE_SELF : RUSAGE_THREAD;
		struct rusage before = kernel_usage(who), ours = our_usage(who);
		struct rusage after = kernel_usage(who);
		/* The kernel counts another CPU's switch a moment before it runs the hook. */
		long in_flight = who == RUSAGE_SELF;

		CHECK(ours.ru_nvcsw + in_flight >= before.ru_nvcsw &&
		      ours.ru_nvcsw <= after.ru_nvcsw);
		CHECK(ours.ru_nivcsw + in_flight >= before.ru_nivcsw &&
		      ours.ru_nivcsw <= after.ru_nivcsw);
		nap_sometimes(i);
	}
}

TEST(counters_are_at_most_a_millisecond_old)
{
	for (int i = 0; i < 50; i++) {
		long faults, elapsed, start;

		CHECK(the_rest_is_bypassed());
		*(char *)mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
		faults = kernel_usage(RUSAGE_SELF).ru_minflt;
		elapsed = sys(SYS_times, NULL);
		for (start = our_clock(CLOCK_MONOTONIC);
		     our_clock(CLOCK_MONOTONIC) < start + MILLISECOND;)
			ask_the_rest();
		CHECK_THAT(our_usage(RUSAGE_SELF).ru_minflt, >=, faults);
		CHECK_THAT(our_usage(RUSAGE_THREAD).ru_minflt, >=, faults);
		CHECK_THAT(times(NULL), >=, elapsed);
	}
}

static void expect_exact_children(void)
{
	struct tms before = { 0 }, ours, after = { 0 };

	sys(SYS_times, &before);
	times(&ours);
	sys(SYS_times, &after);
	CHECK(ours.tms_cutime >= before.tms_cutime && ours.tms_cutime <= after.tms_cutime);
	CHECK(ours.tms_cstime >= before.tms_cstime && ours.tms_cstime <= after.tms_cstime);
}

TEST(reaping_a_zombie_shows_at_once)
{
	for (int i = 0; i < 5; i++) {
		pid_t child = start_fork(burn_20_milliseconds);

		CHECK_OK(waitid(P_PID, child, &(siginfo_t){ 0 }, WEXITED | WNOWAIT));
		CHECK(the_rest_is_bypassed());
		CHECK_EQ(sys(SYS_wait4, child), child);
		expect_exact_children();
		CHECK_EQ(nanoseconds(our_usage(RUSAGE_CHILDREN).ru_stime),
			 nanoseconds(kernel_usage(RUSAGE_CHILDREN).ru_stime));
	}
}

static void reap_children(void)
{
	for (int i = 0; i < 10; i++)
		finish(start_fork(burn_20_milliseconds));
	stopping = true;
}

TEST(reaping_in_another_thread_shows_at_once)
{
	start_thread(reap_children);
	while (!stopping)
		expect_exact_children();
}

static struct event waited, released;
static pid_t awaited, reaper;

static void ask_times(void)
{
	times(NULL);
}

static void wait_and_linger(void)
{
	CHECK_EQ(sys(SYS_wait4, -1, NULL, WNOHANG), -ECHILD);
	event_post(&waited);
	event_wait(&released);
}

/* Nothing tells when a wait ends, so a reaper that is stalled in one looks just like this. */
TEST(times_asks_the_kernel_while_a_thread_that_has_waited_lives)
{
	pthread_t thread;

	event_init(&waited);
	event_init(&released);
	CHECK(is_bypassed(ask_times));
	thread = start_thread(wait_and_linger);
	event_wait(&waited);
	expect_never_bypassed(ask_times);
	CHECK(clock_is_bypassed(PROCESS));

	event_post(&released);
	finish_thread(thread);
	CHECK(is_bypassed(ask_times));
}

static void linger(void)
{
	event_wait(&released);
}

static void reap_the_awaited(void)
{
	__atomic_store_n(&reaper, (pid_t)sys(SYS_gettid), __ATOMIC_RELAXED);
	finish(awaited);
}

static bool reaper_is_waiting(void)
{
	char path[64], call[16] = "";
	int fd;

	snprintf(path, sizeof(path), "/proc/self/task/%d/syscall",
		 __atomic_load_n(&reaper, __ATOMIC_RELAXED));
	fd = open(path, O_RDONLY);
	if (fd < 0)
		return false;
	CHECK_OK(read(fd, call, sizeof(call) - 1));
	close(fd);
	return strtol(call, NULL, 10) == SYS_wait4;
}

static void start_the_daemon(void)
{
	daemon_command("start");
}

TEST(times_asks_the_kernel_during_a_wait_older_than_the_daemon)
{
	pthread_t thread;

	daemon_command("stop");
	event_init(&released);
	awaited = start_fork(linger);
	thread = start_thread(reap_the_awaited);
	while (!reaper_is_waiting())
		sched_yield();
	/* In a thread that exits, so that its own wait for the command does not count. */
	finish_thread(start_thread(start_the_daemon));

	CHECK(clock_is_bypassed(PROCESS));
	expect_never_bypassed(ask_times);
	event_post(&released);
	finish_thread(thread);
}

TEST(bad_arguments_get_libcs_errors)
{
	void *const volatile bad[] = { NULL, (void *)8 };
	struct timespec time;
	struct rusage usage;

	expect_all_bypassed();
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		/* NOLINTBEGIN(clang-analyzer-core.NonNullParamChecker): that is the test */
		CHECK(clock_gettime(THREAD, bad[i]) == -1 && errno == EFAULT);
		CHECK(clock_gettime(PROCESS, bad[i]) == -1 && errno == EFAULT);
		/* NOLINTEND(clang-analyzer-core.NonNullParamChecker) */
		CHECK(getrusage(RUSAGE_SELF, bad[i]) == -1 && errno == EFAULT);
	}
	CHECK(getrusage(7, &usage) == -1 && errno == EINVAL);
	CHECK(clock_gettime(1000, &time) == -1 && errno == EINVAL);
	CHECK(clock_gettime(-8 * 5000000 + 2, &time) == -1 && errno == EINVAL);
	CHECK_EQ(error_of(CLOCK_MONOTONIC) + error_of(CLOCK_BOOTTIME), 0);
}

TEST(entering_a_time_namespace_does_not_skew_it)
{
	int strays = 0, home, away;

	open_time_namespaces(&home, &away, 500 * MICROSECOND);
	for (int i = 0; i < 100; i++) {
		CHECK(clock_is_bypassed(THREAD) && clock_is_bypassed(PROCESS));
		CHECK_OK(setns(i % 2 ? home : away, CLONE_NEWTIME));
		if (error_of(PROCESS) > TOLERANCE || error_of(THREAD) > TOLERANCE) {
			strays++;
			/* The kernel catches up with the floor, so that one theft counts once. */
			burn(WORST_ERROR);
		}
	}
	CHECK_THAT(strays, <, 5);
}

TEST(the_daemon_can_leave_the_group_out, .start = "--calls pid")
{
	chosen_clock = THREAD;
	expect_never_bypassed(ask_clock);
	CHECK_EQ(error_of(THREAD) + error_of(PROCESS), 0);
}

TEST(the_group_works_alone, .start = "--calls cputime")
{
	expect_all_bypassed();
	expect_not_bypassed(IDENTITY_GROUPS);
}
