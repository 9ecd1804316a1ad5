// SPDX-License-Identifier: MIT
/* CPU time never goes backwards. */
#include <sys/time.h>

#include "../support/times.h"

enum reading {
	THREAD_CLOCK,
	THREAD_USER,
	THREAD_SYSTEM,
	PROCESS_CLOCK,
	FIRST_SHARED = PROCESS_CLOCK,
	PROCESS_USER,
	PROCESS_SYSTEM,
	CLOCK,
	USER_TICKS,
	SYSTEM_TICKS,
	ELAPSED_TICKS,
	READINGS
};

static long shared[READINGS];
static _Thread_local long own[READINGS];
static volatile bool stopping;

struct buffers {
	struct timespec time;
	struct rusage usage;
	struct tms ticks;
};

static long take(enum reading reading, struct buffers *into)
{
	switch (reading) {
	case THREAD_CLOCK:
	case PROCESS_CLOCK:
		clock_gettime(reading == THREAD_CLOCK ? THREAD : PROCESS, &into->time);
		return into->time.tv_sec * 1000 * MILLISECOND + into->time.tv_nsec;
	case THREAD_USER:
	case PROCESS_USER:
		getrusage(reading == THREAD_USER ? RUSAGE_THREAD : RUSAGE_SELF, &into->usage);
		return nanoseconds(into->usage.ru_utime);
	case THREAD_SYSTEM:
	case PROCESS_SYSTEM:
		getrusage(reading == THREAD_SYSTEM ? RUSAGE_THREAD : RUSAGE_SELF, &into->usage);
		return nanoseconds(into->usage.ru_stime);
	case CLOCK:
		return clock();
	case ELAPSED_TICKS:
		return times(&into->ticks);
	default:
		times(&into->ticks);
		return reading == USER_TICKS ? into->ticks.tms_utime : into->ticks.tms_stime;
	}
}

/* No reading may be less than any that had been returned when it began. */
static void check(enum reading reading, struct buffers *into)
{
	long *level = reading < FIRST_SHARED ? &own[reading] : &shared[reading];
	long seen = __atomic_load_n(level, __ATOMIC_SEQ_CST), answer = take(reading, into);

	CHECK_THAT(answer * READINGS + reading, >=, seen * READINGS + reading);
	while (seen < answer && !__atomic_compare_exchange_n(level, &seen, answer, false,
							     __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
		continue;
}

static void check_all(void)
{
	struct buffers near;

	for (enum reading reading = 0; reading < READINGS; reading++)
		check(reading, &near);
}

/* A buffer that the library has not seen before makes it fall back. */
static void check_a_fallback(enum reading reading)
{
	static _Thread_local unsigned int turn;
	static _Thread_local char *pages;

	if (!pages)
		pages = mmap(NULL, 64 << 12, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	check(reading, (struct buffers *)(pages + ((turn++ % 64) << 12)));
}

static void check_at_random(void)
{
	unsigned int seed = test_seed();
	cpu_set_t allowed, one;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	while (!stopping) {
		int choice = rand_r(&seed) % 2000;

		check_all();
		if (choice < READINGS) {
			check_a_fallback(choice);
		} else if (choice == 100) {
			CPU_ZERO(&one);
			CPU_SET(rand_r(&seed) % CPU_COUNT(&allowed), &one);
			sched_setaffinity(0, sizeof(one), &one);
		} else if (choice == 101) {
			usleep(50);
		} else if (choice > 1500) {
			sys(SYS_getppid);
		}
	}
}

static void with_checkers(int count, task_body *meanwhile)
{
	pthread_t threads[count];

	for (int i = 0; i < count; i++)
		threads[i] = start_thread(check_at_random);
	meanwhile();
	stopping = true;
	for (int i = 0; i < count; i++)
		finish_thread(threads[i]);
	CHECK_THAT(shared[PROCESS_CLOCK], >, 0);
}

static void let_them_run(void)
{
	while (kernel_clock(PROCESS) < 1000 * MILLISECOND)
		usleep(20000);
}

TEST(not_across_fallbacks_and_migrations)
{
	with_checkers(1, let_them_run);
}

TEST(not_between_contending_threads)
{
	with_checkers(6, let_them_run);
}

static void stop_and_continue_parent(void)
{
	for (int i = 0; i < 100; i++) {
		kill(getppid(), i % 2 ? SIGCONT : SIGSTOP);
		usleep(500);
	}
}

static void be_stopped_and_continued(void)
{
	finish(start_fork(stop_and_continue_parent));
}

TEST(not_across_sigstop)
{
	with_checkers(2, be_stopped_and_continued);
}

/* The kernel then holds user time still, until system time has caught up with its samples. */
static void fall_back_then_work_in_the_kernel(void)
{
	static char bytes[256 * 1024];
	long start = kernel_clock(THREAD);

	check_a_fallback(THREAD_USER);
	while (kernel_clock(THREAD) < start + 10 * MILLISECOND)
		sys(SYS_getrandom, bytes, sizeof(bytes), 0);
	check(THREAD_USER, &(struct buffers){ 0 });
}

/* A tracer's stops move the kernel's time on between the two syscalls that make a sample. */
TEST(not_from_a_fallback_to_a_threads_first_sample, .prefix = "strace -f -o /dev/null")
{
	for (int i = 0; i < 20; i++)
		finish_thread(start_thread(fall_back_then_work_in_the_kernel));
}

static volatile sig_atomic_t signals, is_child;

static void rearm(void (*handler)(int))
{
	signal(SIGALRM, handler);
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 20 + signals++ % 200 },
		  NULL);
}

static void check_in_handler(int signal)
{
	(void)signal;
	check_all();
	rearm(check_in_handler);
}

TEST(not_in_signal_handlers)
{
	rearm(check_in_handler);
	while (signals < 3000)
		check_all();
}

static void fork_and_return(int signal)
{
	long child = sys(SYS_clone, SIGCHLD);

	(void)signal;
	is_child = !child;
	if (is_child)
		return;
	finish((pid_t)child);
	rearm(fork_and_return);
}

TEST(child_forked_in_a_handler_does_not_inherit_the_floor)
{
	burn(200 * MILLISECOND);
	rearm(fork_and_return);
	while (signals < 300 && !is_child)
		clock();
	signal(SIGALRM, SIG_IGN);
	CHECK_THAT(our_clock(PROCESS), <, kernel_clock(PROCESS) + 2 * MILLISECOND);
}

/* With no hook on setns(), a jump of the monotonic clock looks just like stolen time. */
static void run_ahead(clockid_t clock, long jump)
{
	int home, away, times_ahead = 0;

	open_time_namespaces(&home, &away, jump);
	for (int i = 0; i < 500; i++) {
		check_all();
		CHECK_OK(setns(away, CLONE_NEWTIME));
		check_all();
		times_ahead += our_clock(clock) > kernel_clock(clock);
		check_a_fallback(i % READINGS);
		check_all();
		CHECK_OK(setns(home, CLONE_NEWTIME));
		burn(MILLISECOND);
	}
	CHECK(times_ahead);
}

TEST(not_after_running_ahead_of_the_kernel, .start = "--hooks tracepoint --calls cputime")
{
	run_ahead(PROCESS, 500 * MICROSECOND);
}

TEST(not_after_a_thread_has_run_ahead, .start = "--hooks tracepoint --calls cputime")
{
	if (getenv("IN_GUEST"))
		skip("under emulation, setns outlasts a thread's sample");
	run_ahead(THREAD, 20 * MICROSECOND);
}

static void replace_then_stop_the_daemon(void)
{
	daemon_command("--hooks $HOOKS --slots 2");
	let_them_run();
	daemon_command("stop");
	usleep(20000);
}

TEST(not_across_a_full_table_or_a_daemon_stop)
{
	with_checkers(3, replace_then_stop_the_daemon);
}
