// SPDX-License-Identifier: MIT
/* An exec keeps pending signals, dispositions and the mask, and loses no signal sent meanwhile. */
#include <poll.h>
#include <time.h>

#include "modes.h"

#define BIT(signal) (1ULL << ((signal)-1))
#define STOP_SIGNALS (BIT(SIGTSTP) | BIT(SIGTTIN) | BIT(SIGTTOU))
#define FIRST_REALTIME 32
#define LAST_SIGNAL 64
#define QUEUED 3

/* Raw syscalls throughout, since libc hides two of the signals. */
static void set_mask(uint64_t mask)
{
	CHECK_OK(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask)));
}

static void ignore_only(uint64_t set)
{
	for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
		const sighandler_t action[4] = { set & BIT(signal) ? SIG_IGN : SIG_DFL };

		if (signal != SIGKILL && signal != SIGSTOP)
			CHECK_OK(syscall(SYS_rt_sigaction, signal, action, NULL, sizeof(set)));
	}
}

static uint64_t blockable(void)
{
	return ~(BIT(SIGKILL) | BIT(SIGSTOP) | (is_strict() ? BIT(SIGSYS) : 0));
}

static const char *status_field(const char *path, const char *name)
{
	static char text[8192];
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	long length = read(fd, text, sizeof(text) - 1);
	const char *field;

	CHECK_OK(length);
	close(fd);
	text[length] = '\0';
	field = strstr(text, name);
	CHECK(field);
	return field + strlen(name);
}

static uint64_t own_set(const char *name)
{
	return strtoull(status_field("/proc/thread-self/status", name), NULL, 16);
}

enum target {
	THREAD,
	PROCESS
};

static int value_of(int signal, enum target target, int copy)
{
	return signal * 100 + (int)target * 10 + copy;
}

static int copies_of(int signal)
{
	return signal < FIRST_REALTIME ? 1 : QUEUED;
}

static void send_all(uint64_t set, enum target target)
{
	for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
		for (int copy = 0; (set & BIT(signal)) && copy < copies_of(signal); copy++) {
			siginfo_t info = { .si_signo = signal, .si_code = SI_QUEUE };

			info.si_pid = getpid();
			info.si_value.sival_int = value_of(signal, target, copy);
			if (target == THREAD)
				CHECK_OK(sys(SYS_rt_tgsigqueueinfo, getpid(), gettid(), signal,
					     &info));
			else
				CHECK_OK(sys(SYS_rt_sigqueueinfo, getpid(), signal, &info));
		}
	}
}

static siginfo_t take(int signal)
{
	const uint64_t set = BIT(signal);
	siginfo_t info = { 0 };

	CHECK_EQ(sys(SYS_rt_sigtimedwait, &set, &info, &(struct timespec){ 0 }, sizeof(set)),
		 signal);
	return info;
}

/* The kernel hands out the thread's signals before the process's. */
static void take_all(uint64_t set, enum target target)
{
	for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
		for (int copy = 0; (set & BIT(signal)) && copy < copies_of(signal); copy++) {
			siginfo_t info = take(signal);

			CHECK_EQ(info.si_value.sival_int, value_of(signal, target, copy));
			CHECK_EQ(info.si_code, SI_QUEUE);
			CHECK_EQ(info.si_pid, getpid());
		}
	}
}

static void expect_pending(uint64_t for_thread, uint64_t for_process)
{
	CHECK_EQ(own_set("SigPnd:") ^ for_thread, 0);
	CHECK_EQ(own_set("ShdPnd:") ^ for_process, 0);
}

/* SIGCONT and the stop signals discard each other, so they take turns. */
static void exec_with_pending(uint64_t for_thread, uint64_t for_process)
{
	static const uint64_t left_out[] = { BIT(SIGCONT), STOP_SIGNALS };
	size_t stage = exec_stage();

	expect_hook_if_any();
	if (stage) {
		uint64_t sent = blockable() & ~left_out[(stage - 1) % 2];

		expect_pending(for_thread & sent, for_process & sent);
		take_all(for_thread & sent, THREAD);
		take_all(for_process & sent, PROCESS);
		expect_pending(0, 0);
	}
	if (stage < ARRAY_SIZE(left_out)) {
		set_mask(blockable());
		send_all(for_thread & blockable() & ~left_out[stage], THREAD);
		send_all(for_process & blockable() & ~left_out[stage], PROCESS);
		exec_next_stage();
	}
}

TEST_IN_MODES(signals_pending_for_the_thread_survive_an_exec)
{
	exec_with_pending(~0ULL, 0);
}

TEST_IN_MODES(signals_pending_for_the_process_survive_an_exec)
{
	exec_with_pending(0, ~0ULL);
}

TEST_IN_MODES(signals_pending_for_both_survive_an_exec)
{
	exec_with_pending(~0ULL, ~0ULL);
}

TEST_IN_MODES(an_exec_adds_no_sigchld_to_the_pending_signals)
{
	exec_with_pending(~BIT(SIGCHLD), ~BIT(SIGCHLD));
}

TEST_IN_MODES(pending_signals_that_are_ignored_survive_an_exec)
{
	if (!exec_stage())
		ignore_only(blockable());
	exec_with_pending(0, ~0ULL);
}

static void exec_with_own_pending(void)
{
	exec_with_pending(~BIT(SIGCHLD), 0);
}

TEST_IN_MODES(signals_pending_for_a_second_thread_survive_its_exec)
{
	if (exec_stage())
		exec_with_own_pending();
	else
		finish_thread(start_thread(exec_with_own_pending));
}

static void exit_with_7(void)
{
	_exit(7);
}

TEST_IN_MODES(a_real_childs_sigchld_and_status_survive_an_exec)
{
	siginfo_t info;
	int status;

	if (!exec_stage()) {
		set_mask(BIT(SIGCHLD));
		CHECK_OK(waitid(P_PID, start_fork(exit_with_7), &info, WEXITED | WNOWAIT));
		exec_next_stage();
	}
	expect_pending(0, BIT(SIGCHLD));
	info = take(SIGCHLD);
	CHECK_EQ(info.si_code, CLD_EXITED);
	CHECK_EQ(info.si_status, 7);
	CHECK_EQ(waitpid(-1, &status, __WALL), info.si_pid);
	CHECK_EQ(status, W_EXITCODE(7, 0));
	CHECK(waitpid(-1, NULL, __WALL | WNOHANG) == -1 && errno == ECHILD);
}

static struct event exec_began;

static void exit_during_parents_exec(void)
{
	unsigned int seed = test_seed() + exec_stage();
	char byte;

	close(exec_began.pipe[1]);
	CHECK_EQ(read(exec_began.pipe[0], &byte, 1), 0);
	/* This waits for nothing. It only picks the moment. */
	usleep(rand_r(&seed) % 1000);
}

TEST_IN_MODES(the_sigchld_of_a_child_that_exits_during_an_exec_arrives)
{
	siginfo_t child;

	if (exec_stage()) {
		CHECK_OK(waitid(P_ALL, 0, &child, WEXITED | __WALL));
		expect_pending(0, BIT(SIGCHLD));
		CHECK_EQ(take(SIGCHLD).si_pid, child.si_pid);
	}
	if (exec_stage() < 20) {
		set_mask(BIT(SIGCHLD));
		event_init(&exec_began);
		start_fork(exit_during_parents_exec);
		exec_next_stage();
	}
}

static uint64_t ignored_signals(void)
{
	uint64_t set = 0;

	for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
		unsigned long action[4];

		CHECK_OK(syscall(SYS_rt_sigaction, signal, NULL, action, sizeof(set)));
		CHECK_THAT(action[0], <=, (long)SIG_IGN);
		set |= action[0] ? BIT(signal) : 0;
	}
	return set;
}

TEST_IN_MODES(ignored_signals_and_the_mask_survive_an_exec)
{
	const uint64_t ignorable = ~(BIT(SIGKILL) | BIT(SIGSTOP)), odd = 0x5555555555555555;
	const uint64_t sets[] = { odd, ~odd, 0 };
	size_t stage = exec_stage();

	expect_hook_if_any();
	if (stage) {
		uint64_t set = sets[(stage - 1) % ARRAY_SIZE(sets)];

		CHECK_EQ(own_set("SigBlk:") ^ (set & blockable()), 0);
		CHECK_EQ(ignored_signals() ^ (~set & ignorable), 0);
	}
	if (stage < ARRAY_SIZE(sets)) {
		ignore_only(~sets[stage]);
		set_mask(sets[stage] & blockable());
		exec_next_stage();
	}
}

/* The child writes a byte here after each exec. */
#define PROGRESS_FD 100

static int progress;
static long exec_microseconds;

static void exec_forever(void)
{
	CHECK_EQ(write(PROGRESS_FD, "", 1), 1);
	exec_next_stage();
}

static long execs_within(int milliseconds)
{
	char bytes[4096];

	if (!poll(&(struct pollfd){ .fd = progress, .events = POLLIN }, 1, milliseconds))
		return 0;
	return read(progress, bytes, sizeof(bytes));
}

static long microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static pid_t start_exec_loop(void)
{
	long began = microseconds(), execs = 0;
	pid_t child;

	if (!progress) {
		int ends[2];

		CHECK_OK(pipe2(ends, O_CLOEXEC));
		CHECK_OK(dup2(ends[1], PROGRESS_FD));
		progress = ends[0];
	}
	child = start_fork(exec_forever);
	while (!exec_microseconds && execs < 4)
		execs += execs_within(-1);
	exec_microseconds = exec_microseconds ?: (microseconds() - began) / 3;
	return child;
}

/* Returns the wait status. The signal is lost if the child goes on through several execs. */
static int signal_during_exec(pid_t child, int signal, unsigned int *seed)
{
	long execs = 0;
	int status;

	execs_within(-1);
	/* This waits for nothing. It only picks the moment. */
	usleep(rand_r(seed) % exec_microseconds);
	CHECK_OK(kill(child, signal));
	execs_within(0);
	while (!waitpid(child, &status, WNOHANG | WUNTRACED))
		CHECK_THAT(execs += execs_within(1), <, 3);
	return status;
}

TEST_IN_MODES(sigstop_during_an_exec_stops_the_process_until_sigcont)
{
	unsigned int seed = test_seed();
	char path[64];
	pid_t child;

	if (exec_stage())
		exec_forever();
	child = start_exec_loop();
	snprintf(path, sizeof(path), "/proc/%d/status", child);
	for (int round = 0; round < 40; round++) {
		long execs = 0;

		CHECK_EQ(signal_during_exec(child, SIGSTOP, &seed), W_STOPCODE(SIGSTOP));
		execs_within(0);
		while (!strchr("Tt", *status_field(path, "State:\t")))
			CHECK_EQ(execs += execs_within(1), 0);
		CHECK_EQ(execs_within(0), 0);
		CHECK_OK(kill(child, SIGCONT));
	}
	kill(child, SIGKILL);
}

TEST_IN_MODES(sigterm_during_an_exec_ends_the_process)
{
	unsigned int seed = test_seed();

	if (exec_stage())
		exec_forever();
	for (int round = 0; round < 40; round++) {
		CHECK_EQ(signal_during_exec(start_exec_loop(), SIGTERM, &seed), SIGTERM);
		execs_within(0);
	}
}
