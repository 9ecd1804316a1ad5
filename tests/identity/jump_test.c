// SPDX-License-Identifier: MIT
/* A signal handler may stop the library at any instruction, call it, and return or jump away. */
#include <limits.h>
#include <setjmp.h>
#include <sys/time.h>
#include <ucontext.h>

#include "../support/times.h"

enum reading {
	THREAD_CLOCK,
	PROCESS_CLOCK,
	THREAD_USER,
	PROCESS_SYSTEM,
	SWITCHES,
	ELAPSED_TICKS,
	READINGS
};

static sigjmp_buf way_back;
static volatile sig_atomic_t signals;
static long latest[READINGS];

static long take(enum reading reading)
{
	switch (reading) {
	case THREAD_CLOCK:
		return our_clock(THREAD);
	case PROCESS_CLOCK:
		return our_clock(PROCESS);
	case THREAD_USER:
		return nanoseconds(our_usage(RUSAGE_THREAD).ru_utime);
	case PROCESS_SYSTEM:
		return nanoseconds(our_usage(RUSAGE_SELF).ru_stime);
	case SWITCHES:
		return our_usage(RUSAGE_THREAD).ru_nvcsw;
	default:
		return times(NULL);
	}
}

/* No reading may be less than any that had been returned when it began. */
static void check(enum reading reading)
{
	long seen = __atomic_load_n(&latest[reading], __ATOMIC_SEQ_CST), answer = take(reading);

	CHECK_THAT(answer * READINGS + reading, >=, seen * READINGS + reading);
	while (seen < answer && !__atomic_compare_exchange_n(&latest[reading], &seen, answer, false,
							     __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
		continue;
}

/* Samples are renewed now and then, so it is enough that some run of calls makes no syscall. */
static bool makes_no_syscall(enum reading reading)
{
	struct spy_cell *cell = spy_begin();

	check(reading);
	check(reading);
	return spy_proves_bypass(cell);
}

static bool is_bypassed(enum reading reading)
{
	return SOON(makes_no_syscall(reading), 2);
}

static void expect_clocks_bypassed(void)
{
	CHECK(is_bypassed(PROCESS_CLOCK));
	CHECK(is_bypassed(PROCESS_SYSTEM));
	CHECK(is_bypassed(ELAPSED_TICKS));
#ifdef __aarch64__
	if (getenv("IN_GUEST"))
		return; /* under emulation, asking the kernel outlasts a thread's sample */
#endif
	CHECK(is_bypassed(THREAD_CLOCK));
}

static void interrupt_soon(void (*handler)(int))
{
	signal(SIGALRM, handler);
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 20 + signals++ % 200 },
		  NULL);
}

static _Noreturn void check_until_interrupted(void (*handler)(int))
{
	interrupt_soon(handler);
	for (int turn = 0;; turn++)
		check(turn % READINGS);
}

static void jump_back(int signal)
{
	siglongjmp(way_back, signal);
}

TEST(clocks_are_bypassed_after_jumps_out_of_them)
{
	sigsetjmp(way_back, 1);
	if (signals < 1000)
		check_until_interrupted(jump_back);
	expect_clocks_bypassed();
}

static void exit_thread(int signal)
{
	(void)signal;
	pthread_exit(NULL);
}

static void clean_up(void *unused)
{
	(void)unused;
	expect_clocks_bypassed();
}

static void mask_alarm(int how)
{
	sigset_t alarm;

	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	pthread_sigmask(how, &alarm, NULL);
}

/* Asynchronous cancellation is this too: libc's handler unwinds the thread. */
static void check_until_unwound(void)
{
	memset(latest, 0, sizeof(latest));
	pthread_cleanup_push(clean_up, NULL);
	expect_clocks_bypassed();
	mask_alarm(SIG_UNBLOCK);
	check_until_interrupted(exit_thread);
	pthread_cleanup_pop(0);
}

TEST(clocks_are_bypassed_in_a_thread_that_was_unwound_out_of_them)
{
	mask_alarm(SIG_BLOCK);
	for (int i = 0; i < 30; i++)
		pthread_join(start_thread(check_until_unwound), NULL);
}

#ifdef __x86_64__
#define TRAP_FLAG 0x100

static volatile int steps_left;
static enum reading stepped_reading;
static task_body *at_last_step;
static volatile bool is_child, *has_finished;

static void on_step(int signal, siginfo_t *info, void *context)
{
	greg_t *flags = &((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL];

	(void)info;
	*flags = steps_left > 1 ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
	if (signal == SIGTRAP && steps_left > 0 && !--steps_left)
		at_last_step();
}

static void expect_truth(void)
{
	long switches = kernel_usage(RUSAGE_THREAD).ru_nvcsw;

	check(stepped_reading);
	CHECK_THAT(latest[THREAD_CLOCK], <, kernel_clock(THREAD) + 150 * MICROSECOND);
	CHECK_THAT(take(SWITCHES), >=, switches);
}

/* Stops a call that takes a new sample after its first instruction, its second, and so on. */
static void at_each_instruction(enum reading reading, task_body *action)
{
	static volatile int steps;

	if (getenv("IN_GUEST"))
		skip("under emulation, single steps are too slow");
	sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_step, .sa_flags = SA_SIGINFO },
		  NULL);
	stepped_reading = reading;
	at_last_step = action;
	expect_clocks_bypassed();
	for (steps = 1, steps_left = 0; !steps_left; steps++) {
		CHECK_THAT(steps, <, 5000);
		usleep(1);
		if (!sigsetjmp(way_back, 1)) {
			steps_left = steps + 1;
			sys(SYS_tkill, sys(SYS_gettid), SIGTRAP);
			check(reading);
			if (steps_left)
				break;
		}
		expect_truth();
		CHECK(is_bypassed(reading));
	}
	steps_left = 0;
	CHECK_THAT(steps, >, 100);
}

static void jump(void)
{
	siglongjmp(way_back, 1);
}

/* After this, anything that the interrupted call still stores is out of date. */
static void sleep_and_ask(void)
{
	burn(200 * MICROSECOND);
	usleep(200);
	check(stepped_reading);
}

TEST(a_jump_from_any_instruction_of_the_clock_leaves_it_right_and_bypassed)
{
	at_each_instruction(THREAD_CLOCK, jump);
}

TEST(a_jump_from_any_instruction_of_getrusage_leaves_it_right_and_bypassed)
{
	at_each_instruction(PROCESS_SYSTEM, jump);
}

TEST(a_handler_may_renew_the_clocks_sample_at_any_instruction)
{
	at_each_instruction(THREAD_CLOCK, sleep_and_ask);
}

TEST(a_handler_may_renew_getrusages_sample_at_any_instruction)
{
	at_each_instruction(SWITCHES, sleep_and_ask);
}

static void ask_and_fork(void)
{
	const long child = sys(SYS_clone, SIGCHLD);

	if (child)
		finish((pid_t)child);
	else
		is_child = true;
	expect_true_ids();
}

static void enrol_by_steps(void)
{
	if (!sigsetjmp(way_back, 1)) {
		sys(SYS_tkill, sys(SYS_gettid), SIGTRAP);
		(void)getppid();
	}
	*has_finished |= steps_left > 0;
	steps_left = 0;
	expect_bypassed(IDENTITY_GROUPS);
	finish(start_fork(expect_true_ids));
	if (is_child)
		_exit(EXIT_SUCCESS);
}

/* A single step restarts the sequence around a syscall, so libc must not register one. */
static void at_each_instruction_of_an_enrolment(task_body *action)
{
	int steps = 1;

	if (getenv("IN_GUEST"))
		skip("under emulation, single steps are too slow");
	has_finished = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_step, .sa_flags = SA_SIGINFO },
		  NULL);
	at_last_step = action;
	expect_bypassed(IDENTITY_GROUPS);
	for (; !*has_finished; steps++) {
		CHECK_THAT(steps, <, 5000);
		steps_left = steps + 1;
		finish(start_fork(enrol_by_steps));
	}
	CHECK_THAT(steps, >, 200);
}

#define NO_RSEQ .prefix = "GLIBC_TUNABLES=glibc.pthread.rseq=0"

TEST(a_jump_from_any_instruction_of_an_enrolment_leaves_the_thread_served, NO_RSEQ)
{
	at_each_instruction_of_an_enrolment(jump);
}

TEST(a_fork_at_any_instruction_of_an_enrolment_leaves_both_served, NO_RSEQ)
{
	at_each_instruction_of_an_enrolment(ask_and_fork);
}

/* A trap that comes while its signal is blocked is fatal, and a late connection blocks signals. */
TEST(a_program_may_step_through_its_connection,
     .prefix = "GLIBC_TUNABLES=glibc.pthread.rseq=0 BYSYSCALL_ENROL=hot")
{
	if (getenv("IN_GUEST"))
		skip("under emulation, single steps are too slow");
	sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_step, .sa_flags = SA_SIGINFO },
		  NULL);
	for (int i = 0; i < 398; i++)
		(void)getpid();
	steps_left = INT_MAX;
	sys(SYS_tkill, sys(SYS_gettid), SIGTRAP);
	for (int i = 0; i < 4; i++)
		(void)getpid();
	steps_left = 0;
	expect_bypassed(IDENTITY_GROUPS);
}

static void fork_silently(void)
{
	const long child = sys(SYS_clone, SIGCHLD);

	is_child = !child;
	if (child)
		finish((pid_t)child);
}

TEST(a_child_that_returns_into_any_instruction_of_an_enrolment_is_served, NO_RSEQ)
{
	at_each_instruction_of_an_enrolment(fork_silently);
}
#endif
