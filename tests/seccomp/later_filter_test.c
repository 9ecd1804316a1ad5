// SPDX-License-Identifier: MIT
/* A connected client adds a filter that kills it for a call that the library might make. */
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <time.h>

#include "../support/clients.h"
#include "signal_mask.h"

#define ALL_BUT_OURS (-1)
#define STACK_SIZE (256 * 1024)
/* Enough for several attempts to enrol, and to set up getrandom(). */
#define CALLS 200

static const int fatal_calls[] = { SYS_wait4, SYS_getrandom, SYS_openat,
				   SYS_prctl, SYS_mmap,	     ALL_BUT_OURS };

enum way {
	INLINE,
	THROUGH_LIBC,
	FROM_ANOTHER_THREAD,
	IN_A_THREAD,
	IN_A_FORKED_CHILD,
	IN_A_VFORK_CHILD,
	WAYS
};

#define VARIANTS (ARRAY_SIZE(fatal_calls) * 2 * WAYS)
#define FATAL_CALL (fatal_calls[variant % ARRAY_SIZE(fatal_calls)])
#define ASKS_FIRST (variant / ARRAY_SIZE(fatal_calls) % 2)
#define WAY ((enum way)(variant / ARRAY_SIZE(fatal_calls) / 2))

static struct filter filter;

static void write_filter(void)
{
	/* clang-format off */
	static const int ours[] = {
		SYS_getpid, SYS_gettid, SYS_getuid, SYS_getgid, SYS_setresgid, SYS_clock_gettime,
		SYS_read, SYS_write, SYS_kill, SYS_exit, SYS_exit_group, SYS_waitid,
		/* libc's, for a thread or a child */
		SYS_clone, SYS_clone3, SYS_futex, SYS_rseq, SYS_set_robust_list, SYS_rt_sigprocmask,
		SYS_brk,
	};
	/* clang-format on */

	emit_load(&filter, NUMBER_AT);
	emit_rule(&filter, SYS_getppid, SECCOMP_RET_ERRNO | FAKE_ERROR);
	for (size_t i = 0; FATAL_CALL == ALL_BUT_OURS && i < ARRAY_SIZE(ours); i++)
		emit_rule(&filter, ours[i], SECCOMP_RET_ALLOW);
	emit_rule(&filter, FATAL_CALL, SECCOMP_RET_KILL_PROCESS);
	emit_return(&filter,
		    FATAL_CALL == ALL_BUT_OURS ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ALLOW);
}

static void ask(void)
{
	const bool may_draw = FATAL_CALL != SYS_getrandom && FATAL_CALL != ALL_BUT_OURS;
	char bytes[8];

	for (int i = 0; i < CALLS; i++) {
		CHECK_EQ(getppid(), sys(SYS_getppid));
		CHECK_EQ(getpid(), sys(SYS_getpid));
		CHECK_EQ(gettid(), sys(SYS_gettid));
		CHECK_EQ(getgid(), sys(SYS_getgid));
		CHECK_OK(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &(struct timespec){ 0 }));
		/* By number, since a recent libc's own function calls mmap(). */
		if (may_draw)
			CHECK_EQ(syscall(SYS_getrandom, bytes, sizeof(bytes), 0), sizeof(bytes));
	}
}

/* A change of ids may take an enrolment to be served again. */
static void survive(void)
{
	CHECK_EQ(getppid(), -FAKE_ERROR);
	ask();
	CHECK_OK(sys(SYS_setresgid, gettid(), gettid(), gettid()));
	ask();
}

static void *run_body(void *body)
{
	((task_body *)body)();
	return NULL;
}

/* With neither mmap() nor madvise(). At most two such threads are alive. */
static void run_thread(task_body *body)
{
	static char stacks[2][STACK_SIZE] __attribute__((aligned(64)));
	static int depth;
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stacks[depth++], STACK_SIZE);
	CHECK_EQ(pthread_create(&thread, &attributes, run_body, body), 0);
	finish_thread(thread);
	depth--;
}

static void survive_with_offspring(void)
{
	survive();
	run_thread(survive);
	CHECK(was_lucky(start_fork(survive)));
}

static void filter_every_thread(void)
{
	CHECK_EQ(install_inline(&filter, SECCOMP_FILTER_FLAG_TSYNC), 0);
}

static void filter_and_survive(void)
{
	CHECK_EQ(install_inline(&filter, 0), 0);
	survive();
}

static void filter_and_survive_with_offspring(void)
{
	CHECK_EQ(install_inline(&filter, 0), 0);
	survive_with_offspring();
}

static void do_nothing(void)
{
}

/* libc makes calls of its own for the first allocation and the first thread. */
static void get_ready(void)
{
	run_thread(do_nothing);
	signal(SIGCHLD, SIG_DFL);
	write_filter();
	if (ASKS_FIRST)
		ask();
}

static void spring_the_trap(void)
{
	switch (WAY) {
	case INLINE:
		return filter_and_survive_with_offspring();
	case THROUGH_LIBC:
		CHECK_OK(install_through_libc(&filter));
		return survive_with_offspring();
	case FROM_ANOTHER_THREAD:
		run_thread(filter_every_thread);
		return survive_with_offspring();
	case IN_A_THREAD:
		run_thread(filter_and_survive);
		break;
	case IN_A_FORKED_CHILD:
		finish(start_fork(filter_and_survive_with_offspring));
		break;
	default:
		finish(start_vfork(filter_and_survive));
	}
	ask();
	run_thread(ask);
}

static void meet_a_later_filter(void)
{
	get_ready();
	spring_the_trap();
}

static void expect_survival(enum setting setting)
{
	for (variant = 0; variant < VARIANTS; variant++)
		run_client(setting, meet_a_later_filter);
}

TEST(a_later_filter_kills_nobody_on_the_host)
{
	expect_survival(ON_THE_HOST);
}

TEST(a_later_filter_kills_nobody_on_top_of_an_inherited_one)
{
	start_broker();
	expect_survival(HARDENED);
}

TEST(a_later_filter_kills_nobody_in_a_container)
{
	start_broker();
	expect_survival(IN_A_CONTAINER);
}

TEST(a_later_filter_kills_nobody_without_a_daemon, .start = STOPPED)
{
	expect_survival(ON_THE_HOST);
}

TEST(a_later_filter_kills_nobody_without_a_broker)
{
	expect_survival(HARDENED);
}

TEST(a_later_filter_kills_nobody_who_may_not_reach_the_broker)
{
	start_broker();
	CHECK_EQ(install_rule(SYS_socket, SECCOMP_RET_KILL_PROCESS), 0);
	expect_survival(HARDENED);
}

TEST(a_later_filter_kills_nobody_after_a_slow_broker)
{
	const pid_t broker = start_broker();

	signal_broker(broker, SIGSTOP);
	expect_survival(IN_A_CONTAINER);
	signal_broker(broker, SIGCONT);
}

TEST(a_later_filter_kills_nobody_who_was_out_of_descriptors)
{
	int lowest;

	start_broker();
	lowest = dup(STDERR_FILENO);
	close(lowest);
	CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ lowest + 1, lowest + 1 }));
	expect_survival(HARDENED);
}

TEST(a_later_filter_kills_nobody_when_the_table_is_full, .start = "--slots 1")
{
	expect_served();
	expect_survival(ON_THE_HOST);
}

TEST(a_later_filter_kills_nobody_when_no_hook_follows_ids,
     .start = "--calls pid --hooks tracepoint")
{
	expect_survival(ON_THE_HOST);
}

/* Each half of a turn has its own event, so that no client takes another's. */
static void meet_a_filter_between_turns(void)
{
	get_ready();
	take_turns();
	spring_the_trap();
	event_post(&ready);
	event_wait(&go_on);
	ask();
	run_thread(ask);
	CHECK(was_lucky(start_fork(ask)));
}

/* A start takes long, so many clients sleep through the same commands. */
static void expect_survival_between(const char *before, const char *after)
{
	pid_t clients[VARIANTS];
	unsigned int count = 0;

	init_turns();
	start_broker();
	for (variant = 0; variant < VARIANTS && WAY <= FROM_ANOTHER_THREAD; variant++) {
		clients[count++] =
			start_client((variant + WAY) % SETTINGS, meet_a_filter_between_turns);
		event_wait(&ready);
	}
	daemon_command(before);
	for (unsigned int i = 0; i < count; i++) {
		event_post(&go);
		event_wait(&ready);
	}
	daemon_command(after);
	for (unsigned int i = 0; i < count; i++)
		event_post(&go_on);
	for (unsigned int i = 0; i < count; i++)
		finish(clients[i]);
}

TEST(a_filter_that_comes_while_the_daemon_is_stopped_kills_nobody)
{
	expect_survival_between("stop", "--hooks $HOOKS");
}

TEST(a_filter_that_comes_between_two_reloads_kills_nobody)
{
	expect_survival_between("--calls pid --hooks tracepoint", "--hooks $HOOKS --slots 64");
}

static void ask_for_usage(void)
{
	for (int i = 0; i < MANY_CALLS; i++)
		CHECK_OK(getrusage(RUSAGE_THREAD, &(struct rusage){ 0 }));
}

static void forbid_the_clock_between_turns(void)
{
	ask_for_usage();
	take_turns();
	ask_for_usage();
	CHECK_EQ(install_rule(SYS_clock_gettime, SECCOMP_RET_KILL_PROCESS), 0);
	take_turns();
	ask_for_usage();
	expect_true_ids();
}

TEST(getrusage_reads_no_clock_that_was_forbidden_while_the_daemon_was_stopped)
{
	pid_t client;

	init_turns();
	client = start_client(ON_THE_HOST, forbid_the_clock_between_turns);
	event_wait(&ready);
	daemon_command("stop");
	event_post(&go);
	event_wait(&ready);
	daemon_command("--hooks $HOOKS");
	event_post(&go);
	finish(client);
}

static volatile sig_atomic_t has_handled;

static void forbid_wait4(int signal)
{
	(void)signal;
	CHECK_EQ(install_rule(SYS_wait4, SECCOMP_RET_KILL_PROCESS), 0);
	has_handled = true;
}

static void enrol_under_a_tracer(void)
{
	signal(SIGUSR1, forbid_wait4);
	CHECK_OK(ptrace(PTRACE_TRACEME, 0, 0, 0));
	CHECK_OK(sys(SYS_kill, sys(SYS_getpid), SIGSTOP));
	for (int i = 0; i < MANY_CALLS && !has_handled; i++)
		CHECK_EQ(getpid(), sys(SYS_getpid));
	CHECK(has_handled);
	be_left_to_the_kernel();
}

static void await_stop(pid_t tracee)
{
	int status;

	CHECK_EQ(waitpid(tracee, &status, 0), tracee);
	CHECK(WIFSTOPPED(status));
}

static void run_until_it_enters(pid_t tracee, unsigned int number)
{
	struct __ptrace_syscall_info call;

	await_stop(tracee);
	CHECK_OK(ptrace(PTRACE_SETOPTIONS, tracee, 0, PTRACE_O_TRACESYSGOOD));
	do {
		CHECK_OK(ptrace(PTRACE_SYSCALL, tracee, 0, 0));
		await_stop(tracee);
		CHECK_OK(ptrace(PTRACE_GET_SYSCALL_INFO, tracee, sizeof(call), &call));
	} while (call.op != PTRACE_SYSCALL_INFO_ENTRY || call.entry.nr != number);
}

/* The handler runs between the enrolment's two calls, with no hook left to see its filter. */
TEST(a_filter_that_follows_a_stop_in_the_middle_of_an_enrolment_kills_nobody)
{
	const pid_t client = start_fork(enrol_under_a_tracer);

	run_until_it_enters(client, SYS_getrandom);
	daemon_command("stop");
	CHECK_OK(kill(client, SIGUSR1));
	CHECK_OK(ptrace(PTRACE_DETACH, client, 0, 0));
	finish(client);
}

/* Of these addresses, the kernel goes on to use only the heap's. */
static long move_the_stack(void)
{
	static char area[2];
	const uintptr_t start = (uintptr_t)area, end = start + 1, heap = (uintptr_t)sbrk(0);
	const struct prctl_mm_map map = {
		.start_code = start,
		.end_code = end,
		.start_data = start,
		.end_data = end,
		.start_brk = heap,
		.brk = heap,
		.start_stack = (uintptr_t)&map,
		.arg_start = start,
		.arg_end = end,
		.env_start = start,
		.env_end = end,
		.exe_fd = -1,
	};

	return sys(SYS_prctl, PR_SET_MM, PR_SET_MM_MAP, &map, sizeof(map));
}

static void move_the_stack_and_forbid_wait4(void)
{
	CHECK_OK(move_the_stack());
	forbid_wait4(0);
	for (int i = 0; i < CALLS; i++)
		expect_true_ids();
}

static bool layouts_are_random(void)
{
	return !(personality(~0U) & ADDR_NO_RANDOMIZE) &&
	       system("grep -qx 0 /proc/sys/kernel/randomize_va_space");
}

TEST(a_filter_kills_nobody_who_has_rewritten_its_memory_map)
{
	if (sys(SYS_prctl, PR_SET_MM, PR_SET_MM_MAP_SIZE, &(unsigned int){ 0 }))
		skip("the kernel has no PR_SET_MM_MAP");
	if (!layouts_are_random())
		skip("without a random layout, the stack's address names the fork group");
	run_client(ON_THE_HOST, move_the_stack_and_forbid_wait4);
}

static void set_ids_through_libc(void)
{
	expect_true_ids();
	CHECK_EQ(install_rule(SYS_prctl, SECCOMP_RET_KILL_PROCESS), 0);
	CHECK_EQ(install_rule(SYS_openat, SECCOMP_RET_KILL_PROCESS), 0);
	CHECK_EQ(install_rule(SYS_wait4, SECCOMP_RET_KILL_PROCESS), 0);
	CHECK_OK(chroot("/"));
	CHECK_OK(setuid(NOBODY));
	expect_true_ids();
}

TEST(setuid_makes_no_call_of_ours_with_or_without_a_daemon)
{
	run_client(ON_THE_HOST, set_ids_through_libc);
	daemon_command("stop");
	run_client(ON_THE_HOST, set_ids_through_libc);
}

#define ROUNDS (getenv("IN_GUEST") ? 60 : 500)
#define IS_INLINE (1U << 31) /* in the variant, above what rand_r() gives */

static bool is_filtered;
static unsigned int enrolments;

/* The kernel refuses this to a process with threads, but the library then enrols again. */
static void enrol_once_more(void)
{
	const bool was_filtered = __atomic_load_n(&is_filtered, __ATOMIC_SEQ_CST);

	CHECK_EQ(unshare(CLONE_NEWUSER), -1);
	CHECK(getppid() == -FAKE_ERROR || !was_filtered);
	__atomic_add_fetch(&enrolments, 1, __ATOMIC_RELAXED);
}

static void keep_enrolling(void)
{
	for (int after = 0; after < CALLS; after += __atomic_load_n(&is_filtered, __ATOMIC_SEQ_CST))
		enrol_once_more();
}

static void keep_starting_threads(void)
{
	while (!__atomic_load_n(&is_filtered, __ATOMIC_SEQ_CST))
		run_thread(enrol_once_more);
	run_thread(enrol_once_more);
}

static void expect_an_enrolment(void)
{
	unsigned int waits = 0;

	for (int i = 0; i < MANY_CALLS && waits < 2; i++) {
		struct spy_cell *cell = spy_begin();

		enrol_once_more();
		spy_proves_bypass(cell);
		waits += !!spy_count(cell, SYS_wait4);
	}
	try_again_unless(waits == 2);
}

static void filter_threads_that_enrol(void)
{
	pthread_t threads[3];

	emit_load(&filter, NUMBER_AT);
	emit_rule(&filter, SYS_getppid, SECCOMP_RET_ERRNO | FAKE_ERROR);
	emit_rule(&filter, variant % 2 ? SYS_wait4 : SYS_getrandom, SECCOMP_RET_KILL_PROCESS);
	emit_return(&filter, SECCOMP_RET_ALLOW);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		threads[i] = start_thread(i ? keep_enrolling : keep_starting_threads);
	expect_an_enrolment();
	while (__atomic_load_n(&enrolments, __ATOMIC_RELAXED) < 20 + variant % 500)
		usleep(1);
	if (variant & IS_INLINE)
		filter_every_thread();
	else
		CHECK_OK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
				 &(struct sock_fprog){ filter.length, filter.code }));
	__atomic_store_n(&is_filtered, true, __ATOMIC_SEQ_CST);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		finish_thread(threads[i]);
}

static int count_kills(int rounds, unsigned int flags)
{
	unsigned int seed = test_seed();
	int kills = 0, status;

	signals_block(SIGNAL_BIT(SIGCHLD));
	for (int round = 0, unlucky = 0; round < rounds; round += !unlucky) {
		variant = rand_r(&seed) | flags;
		CHECK_OK(waitpid(start_client(ON_THE_HOST, filter_threads_that_enrol), &status, 0));
		unlucky = status == W_EXITCODE(EXIT_UNLUCKY, 0) ? unlucky + 1 : 0;
		kills += WTERMSIG(status) == SIGSYS;
		CHECK(!status || WTERMSIG(status) == SIGSYS || (unlucky && unlucky < MOST_TRIES));
	}
	return kills;
}

TEST(libcs_filter_on_all_threads_kills_none_that_is_enrolling)
{
	CHECK_EQ(count_kills(ROUNDS / 5, 0), 0);
}

/* The limit in limits.md: nothing can stop a thread whose CPU stalls between its check and the
 * kernel's. */
TEST(an_inline_filter_on_all_threads_kills_only_by_a_rare_stall)
{
	CHECK_THAT(count_kills(ROUNDS, IS_INLINE), <=, 1 + ROUNDS / 100);
}
