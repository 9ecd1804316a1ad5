// SPDX-License-Identifier: MIT
/* The library under what it does not control: odd TLS, a forbidden clock, and tracers that lie. */
#include <sys/ptrace.h>
#include <sys/random.h>

#include "../support/times.h"

#define BLOCK_SIZE 65536

static void served(void)
{
	expect_bypassed(IDENTITY_GROUPS);
}

/* Nothing here may touch TLS, so a failure shows only in the status. */
static int call_everything(void *unused)
{
	struct timespec time;
	struct rusage usage;
	struct tms ticks;
	uid_t ids[3];
	static char bytes[16];

	(void)unused;
	return getpid() != sys(SYS_getpid) || syscall(SYS_gettid) != sys(SYS_gettid) ||
	       getresuid(ids, ids + 1, ids + 2) || *ids != sys(SYS_getuid) ||
	       clock_gettime(THREAD, &time) || clock_gettime(~0U << 3 | 6, &time) || clock() < 0 ||
	       getrusage(RUSAGE_THREAD, &usage) || times(&ticks) < 0 ||
	       syscall(SYS_getrandom, bytes, sizeof(bytes), 0) != sizeof(bytes) ||
	       getentropy(bytes, sizeof(bytes)) || prctl(PR_GET_DUMPABLE) < 0 || unshare(0) ||
	       syscall(SYS_chroot, "/");
}

static char *map_block(int protection)
{
	char *block = mmap(NULL, BLOCK_SIZE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(block != MAP_FAILED);
	return block;
}

static void run_on(void *tls, int flags)
{
	char *stack = map_block(PROT_READ | PROT_WRITE);

	finish(clone(call_everything, stack + BLOCK_SIZE, flags | CLONE_SETTLS | SIGCHLD, NULL,
		     NULL, tls));
}

static void run_helpers_on(void *blank)
{
	for (int round = 0; round < 2; round++) {
		run_on(blank, CLONE_VM | CLONE_VFORK | CLONE_FS);
		run_on(blank, CLONE_VM);
		run_on(blank, 0);
		/* With every gate open. */
		for (int i = 0; i < 100; i++)
			CHECK_EQ(call_everything(NULL), 0);
		served();
	}
}

/* The block cannot be written, and the memory below it cannot even be read. */
TEST(a_helper_with_a_blank_tls_block_gets_true_answers)
{
	char *below = map_block(PROT_NONE), *blank = below + BLOCK_SIZE / 2;

	CHECK_OK(mprotect(blank, BLOCK_SIZE / 2, PROT_READ));
	run_helpers_on(blank);
}

/* That is all that the x86-64 ABI asks of a block. */
TEST(a_helper_whose_tls_block_holds_only_its_own_address_gets_true_answers)
{
	char *below = map_block(PROT_READ | PROT_WRITE), *blank = below + BLOCK_SIZE / 2;

	*(void **)blank = blank;
	CHECK_OK(mprotect(below, BLOCK_SIZE, PROT_READ));
	run_helpers_on(blank);
}

static void run_on_a_copy(void)
{
	/* libc's own variables and ours are this close to the pointer, on either side of it. */
	const size_t reach = 2048;
	char *copy = map_block(PROT_READ | PROT_WRITE) + BLOCK_SIZE / 2;

	served();
	memcpy(copy - reach, (char *)__builtin_thread_pointer() - reach, 2 * reach);
#ifdef __x86_64__
	*(void **)copy = copy;
#endif
	run_on(copy, CLONE_VM);
}

TEST(a_task_on_a_copy_of_a_threads_tls_gets_its_own_ids)
{
	finish_thread(start_thread(run_on_a_copy));
}

static void ask_for_cpu_time(void)
{
	for (int i = 0; i < 1000; i++) {
		our_usage(RUSAGE_SELF);
		our_usage(RUSAGE_THREAD);
		our_clock(THREAD);
		CHECK(times(NULL) >= 0 && clock() >= 0);
	}
}

static long (*forbid)(void);

static long by_prctl(void)
{
	return prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
}

static long by_number(void)
{
	return syscall(SYS_prctl, PR_SET_TSC, PR_TSC_SIGSEGV);
}

static long by_inline_syscall(void)
{
	return sys(SYS_prctl, PR_SET_TSC, PR_TSC_SIGSEGV);
}

static void forbid_the_counter(void)
{
	CHECK_OK(forbid());
	ask_for_cpu_time();
	finish(start_fork(ask_for_cpu_time));
	finish_thread(start_thread(ask_for_cpu_time));
	served();
}

static void forbid_it_later(void)
{
	ask_for_cpu_time();
	forbid_the_counter();
}

static void skip_unless_it_can_be_forbidden(void)
{
	if (sys(SYS_prctl, PR_SET_TSC, PR_TSC_ENABLE))
		skip("the kernel cannot forbid the counter");
}

TEST(a_thread_that_may_not_read_the_time_stamp_counter_gets_its_cpu_time)
{
	long (*const ways[])(void) = { by_prctl, by_number, by_inline_syscall };

	skip_unless_it_can_be_forbidden();
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		forbid = ways[i];
		finish(start_fork(forbid_the_counter));
		/* No light hook sees prctl(). */
		if (forbid != by_inline_syscall || !getenv("LIGHT_HOOKS"))
			finish(start_fork(forbid_it_later));
	}
}

TEST(the_counter_may_be_forbidden_inline_before_an_enrolled_thread_first_asks_for_time)
{
	skip_unless_it_can_be_forbidden();
	served();
	forbid = by_inline_syscall;
	forbid_the_counter();
}

static long by_inline_syscall_before_a_switch(void)
{
	const long result = by_inline_syscall(), switches = kernel_usage(RUSAGE_THREAD).ru_nvcsw;

	while (kernel_usage(RUSAGE_THREAD).ru_nvcsw == switches)
		usleep(1000);
	return result;
}

TEST(a_counter_that_was_forbidden_inline_is_noticed_at_a_context_switch)
{
	skip_unless_it_can_be_forbidden();
	forbid = by_inline_syscall_before_a_switch;
	forbid_it_later();
}

#ifdef __x86_64__
#include <sys/user.h>

#define PRETENDED 4242

/* As a fake root does: setuid() changes nothing but what getuid() seems to return. */
static void pretend(pid_t child, long uid)
{
	struct user_regs_struct registers;
	int status;

	while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
		CHECK_OK(ptrace(PTRACE_GETREGS, child, 0, &registers));
		if (registers.orig_rax == SYS_setuid) {
			uid = (long)registers.rdi;
			registers.orig_rax = SYS_sched_yield;
		} else if (registers.orig_rax == SYS_getuid && (long)registers.rax >= 0) {
			registers.rax = uid;
		}
		CHECK_OK(ptrace(PTRACE_SETREGS, child, 0, &registers));
		CHECK_OK(ptrace(PTRACE_SYSCALL, child, 0, 0));
	}
	CHECK_EQ(status, 0);
}

static void be_traced(void)
{
	CHECK_OK(ptrace(PTRACE_TRACEME, 0, 0, 0));
	CHECK_OK(sys(SYS_kill, sys(SYS_getpid), SIGSTOP));
}

static void expect_the_pretended_uid(void)
{
	for (int i = 0; i < 100; i++) {
		CHECK_EQ(getuid(), PRETENDED);
		CHECK_EQ(syscall(SYS_getuid), PRETENDED);
	}
	expect_bypassed(GROUP_PID);
}

static void meet_a_tracer_at_once(void)
{
	be_traced();
	expect_the_pretended_uid();
}

static void meet_a_tracer_later(void)
{
	served();
	meet_a_tracer_at_once();
}

static void agree_until_setuid(void)
{
	be_traced();
	served();
	CHECK_OK(sys(SYS_setuid, PRETENDED));
	expect_the_pretended_uid();
}

TEST(a_tracer_that_changes_results_is_believed)
{
	pretend(start_fork(meet_a_tracer_at_once), PRETENDED);
	pretend(start_fork(meet_a_tracer_later), PRETENDED);
	pretend(start_fork(agree_until_setuid), 0);
}

/* The tracer does not follow new threads. */
static void let_an_untraced_thread_ask_first(void)
{
	finish_thread(start_thread(served));
	meet_a_tracer_at_once();
}

static void let_an_untraced_thread_ask_later(void)
{
	be_traced();
	/* This enrols the thread, and leaves its uid unchecked. */
	CHECK_EQ(getpid(), sys(SYS_getpid));
	finish_thread(start_thread(served));
	expect_the_pretended_uid();
}

TEST(a_tracer_of_one_thread_is_believed_while_another_thread_is_served)
{
	pretend(start_fork(let_an_untraced_thread_ask_first), PRETENDED);
	pretend(start_fork(let_an_untraced_thread_ask_later), PRETENDED);
}
#endif
