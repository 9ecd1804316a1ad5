// SPDX-License-Identifier: MIT
/* What a hook has of its own: descriptors, a word for each thread and each call, and the vDSO's
 * calls. */
#include <sys/stat.h>
#include <sys/time.h>

#include "../support/test.h"
#include "fixtures/keeper.h"

#define KEPT              \
	.start = STOPPED, \
	.prefix = "LD_PRELOAD= bysyscall run --hook $BUILD/tests/raw/fixtures/keeper.so --"
#define DATA SCRATCH "/data"
#define MOST_DESCRIPTORS 1024

static long size_of(const char *path)
{
	struct stat file;

	CHECK_OK(stat(path, &file));
	return file.st_size;
}

static void expect_a_line_in_the_log(void)
{
	const long before = size_of(KEEPERS_LOG);

	CHECK_EQ(syscall(KEEPER_LOG), 0);
	CHECK_EQ(size_of(KEEPERS_LOG), before + strlen("seen\n"));
}

static int open_data(void)
{
	const int fd = open(DATA, O_WRONLY | O_CREAT | O_TRUNC, 0600);

	CHECK_OK(fd);
	return fd;
}

TEST(closing_everything_spares_a_hooks_descriptors, KEPT)
{
	for (int round = 0; round < 2; round++) {
		for (int fd = 3; fd < MOST_DESCRIPTORS; fd++)
			close(fd);
		CHECK_EQ(open_data(), 3);
		expect_a_line_in_the_log();
		CHECK_OK(dup2(3, MOST_DESCRIPTORS - 1));
		CHECK_OK(syscall(SYS_close_range, 3, ~0U, 0));
		CHECK(fcntl(3, F_GETFD) == -1 && fcntl(MOST_DESCRIPTORS - 1, F_GETFD) == -1);
		CHECK_EQ(syscall(KEEPER_OPEN), 0);
		CHECK_EQ(open_data(), 3);
		expect_a_line_in_the_log();
		CHECK_EQ(size_of(DATA), 0);
	}
}

static void replace_everything(void)
{
	const int data = open_data();

	for (int fd = MOST_DESCRIPTORS - 100; fd < MOST_DESCRIPTORS; fd++) {
		CHECK_EQ(dup2(data, fd), fd);
		expect_a_line_in_the_log();
		CHECK_OK(close(fd));
	}
	CHECK_EQ(size_of(DATA), 0);
}

TEST(a_hooks_descriptor_makes_way_for_dup2, KEPT)
{
	finish(start_vfork(replace_everything));
	expect_a_line_in_the_log();
	finish(start_fork(replace_everything));
	replace_everything();
}

TEST(a_hooks_descriptors_do_not_outlast_an_exec, KEPT)
{
	CHECK_EQ(syscall(KEEPER_OPEN), 0);
	/* The shell's hook has opened its own. */
	CHECK_EQ(system("test $(ls -l /proc/$$/fd | grep -c keeper.log) = 1"), 0);
}

TEST(a_descriptor_that_a_hook_answers_with_is_the_programs, KEPT)
{
	const int lowest = open_data();

	CHECK_OK(close(lowest));
	CHECK_EQ(open(KEEPER_REDIRECTED, O_RDONLY), lowest);
	CHECK_EQ(fcntl(lowest, F_GETFD), 0);
	CHECK_OK(close(lowest));
	CHECK_EQ(fcntl(lowest, F_GETFD), -1);
}

TEST(a_log_that_is_opened_during_the_programs_open_leaves_it_the_lowest_number, KEPT)
{
	const int flags[] = { O_RDONLY, O_WRONLY, O_WRONLY | O_APPEND },
		  output = dup(STDOUT_FILENO);

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		CHECK_OK(close(STDOUT_FILENO));
		CHECK_EQ(open(KEEPER_NEW_LOG, flags[i]), STDOUT_FILENO);
		expect_a_line_in_the_log();
	}
	dup2(output, STDOUT_FILENO);
}

TEST(a_function_of_libcs_has_one_address_in_a_hook, KEPT)
{
	CHECK_EQ(syscall(KEEPER_SAME), 1);
}

static void expect_a_greeted_word(void)
{
	for (int i = 1; i <= 1000; i++)
		CHECK_EQ(syscall(KEEPER_COUNT), KEEPER_GREETING * sys(SYS_gettid) + i);
}

TEST(each_new_task_is_greeted_and_has_a_word_of_its_own, KEPT)
{
	CHECK_EQ(syscall(KEEPER_COUNT), 1);
	for (int round = 0; round < 3; round++) {
		const pthread_t thread = start_thread(expect_a_greeted_word);

		finish_thread(start_thread(expect_a_greeted_word));
		finish_thread(thread);
		finish(start_fork(expect_a_greeted_word));
		finish(start_vfork(expect_a_greeted_word));
	}
	CHECK_EQ(syscall(KEEPER_COUNT), 2);
}

static volatile sig_atomic_t signals;

static void ask_in_turn(long number)
{
	CHECK_EQ(syscall(KEEPER_CARRY, number), number);
	CHECK_EQ(syscall(KEEPER_RARELY, number), 2 * number);
}

static void ask_in_handler(int signal)
{
	(void)signal;
	ask_in_turn(++signals);
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 200 + signals % 300 },
		  NULL);
}

static void ask_until_signalled(void)
{
	for (long number = 0; signals < 500; number++)
		ask_in_turn(number);
}

TEST(a_calls_word_and_a_late_call_to_libc_are_right_among_threads_and_signals, KEPT)
{
	pthread_t thread;

	signal(SIGALRM, ask_in_handler);
	thread = start_thread(ask_until_signalled);
	raise(SIGALRM);
	ask_until_signalled();
	finish_thread(thread);
}

static void do_nothing(int signal)
{
	(void)signal;
}

static void ask_once(int signal)
{
	(void)signal;
	CHECK_OK(getpgid(0));
	signals++;
}

TEST(a_one_shot_handler_waits_for_the_after_function_of_an_interrupted_call, KEPT)
{
	const struct sigaction once = { .sa_handler = ask_once, .sa_flags = (int)SA_RESETHAND };
	long wakes = 0;
	timer_t timer;
	sigset_t none;

	sigemptyset(&none);
	signal(SIGALRM, do_nothing);
	CHECK_OK(timer_create(
		CLOCK_MONOTONIC,
		&(struct sigevent){ .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR2 },
		&timer));
	for (int round = 0; round < 400; round++) {
		sigaction(SIGUSR2, &once, NULL);
		timer_settime(timer, 0,
			      &(struct itimerspec){ .it_value.tv_nsec = 480000 + round * 500 },
			      NULL);
		setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 20000 }, { 0, 500 } }, NULL);
		for (; signals == round; wakes++)
			sigsuspend(&none);
	}
	CHECK_EQ(syscall(KEEPER_WAKES), wakes);
}

static void read_clocks(void)
{
	struct timespec now;

	for (int i = 0; i < 100; i++)
		CHECK_OK(clock_gettime(CLOCK_MONOTONIC, &now));
}

TEST(a_clock_that_a_hook_watches_still_makes_no_syscall, KEPT)
{
	const long before = syscall(KEEPER_CLOCKS);
	struct spy_cell *cell = spy_begin();

	read_clocks();
	CHECK(spy_proves_bypass(cell));
	CHECK_EQ(syscall(KEEPER_CLOCKS), before + 100);
}
