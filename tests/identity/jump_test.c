// SPDX-License-Identifier: MIT
/* A signal handler may stop the library at any instruction, call it, and return or jump away. */
#include <limits.h>
#include <setjmp.h>
#include <sys/time.h>

#include "../support/filters.h"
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
#include "../support/steps.h"

static enum reading stepped_reading;
static volatile bool is_child;

static void expect_truth(void)
{
	long switches = kernel_usage(RUSAGE_THREAD).ru_nvcsw;

	check(stepped_reading);
	CHECK_THAT(latest[THREAD_CLOCK], <, kernel_clock(THREAD) + 150 * MICROSECOND);
	CHECK_THAT(take(SWITCHES), >=, switches);
}

/* After a sleep, the call takes a new sample. */
static void read_by_steps(void)
{
	usleep(1);
	if (!sigsetjmp(way_back, 1)) {
		steps_begin();
		check(stepped_reading);
	}
	steps_end();
	expect_truth();
	CHECK(is_bypassed(stepped_reading));
}

static void at_each_instruction(enum reading reading, task_body *action)
{
	steps_prepare();
	stepped_reading = reading;
	expect_clocks_bypassed();
	CHECK_THAT(at_each_step(read_by_steps, action), >, 100);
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
		steps_begin();
		(void)getppid();
	}
	steps_end();
	expect_bypassed(IDENTITY_GROUPS);
	finish(start_fork(expect_true_ids));
	if (is_child)
		_exit(EXIT_SUCCESS);
}

static void enrol_in_a_child(void)
{
	finish(start_fork(enrol_by_steps));
}

/* A single step restarts the sequence around a syscall, so libc must not register one. */
static void at_each_instruction_of_an_enrolment(task_body *action)
{
	steps_prepare();
	expect_bypassed(IDENTITY_GROUPS);
	CHECK_THAT(at_each_step(enrol_in_a_child, action), >, 200);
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
	steps_prepare();
	for (int i = 0; i < 398; i++)
		(void)getpid();
	steps_wanted = INT_MAX - 1;
	steps_begin();
	for (int i = 0; i < 4; i++)
		(void)getpid();
	steps_end();
	expect_bypassed(IDENTITY_GROUPS);
}

static void forbid_enrolment(void)
{
	CHECK_EQ(install_rule(SYS_getrandom, SECCOMP_RET_KILL_PROCESS), 0);
	CHECK_EQ(install_rule(SYS_wait4, SECCOMP_RET_KILL_PROCESS), 0);
}

static void ask_by_steps(void)
{
	steps_begin();
	(void)getppid();
	steps_end();
	expect_true_ids();
}

static void ask_in_a_child(void)
{
	finish(start_fork(ask_by_steps));
}

TEST(a_filter_at_any_instruction_of_an_enrolment_kills_nobody)
{
	const unsigned int *rseq_size = dlsym(RTLD_DEFAULT, "__rseq_size");

	if (!rseq_size || !*rseq_size)
		skip("libc registers no restartable sequences");
	steps_prepare();
	expect_bypassed(IDENTITY_GROUPS);
	CHECK_THAT(at_each_step(ask_in_a_child, forbid_enrolment), >, 200);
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
