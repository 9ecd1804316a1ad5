// SPDX-License-Identifier: MIT
/* The trap of --strict needs nothing from the program, and leaves it its own SIGSYS. */
#include "workload.h"

#define TEST_STRICTLY(name)                                      \
	static void name(void);                                  \
	IN_MODE(name, natively, "")                              \
	IN_MODE(name, under_strict, GUARDED("fast", "--strict")) \
	static void name(void)

#define STACK_SIZE 65536
#define SMALLEST_STACK 2048
#define SS_AUTODISARM (1U << 31)

static char *install_stack(size_t size, int flags)
{
	char *stack =
		mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(stack != MAP_FAILED);
	prepare_calls();
	if (sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = size, .ss_flags = flags }, NULL))
		skip("the kernel refuses such an alternate stack");
	return stack;
}

TEST_STRICTLY(a_trapped_call_works_with_an_unmapped_alternate_stack)
{
	CHECK_OK(munmap(install_stack(STACK_SIZE, 0), STACK_SIZE));
	make_calls();
}

TEST_STRICTLY(a_trapped_call_works_with_a_tiny_alternate_stack_and_leaves_it_alone)
{
	const char *stack = install_stack(SMALLEST_STACK, 0);

	make_calls();
	for (int i = 0; i < STACK_SIZE; i++)
		CHECK_EQ(stack[i], 0);
}

TEST_STRICTLY(a_trapped_sigaltstack_sees_and_changes_the_programs_stack)
{
	const char *stack = install_stack(STACK_SIZE, (int)SS_AUTODISARM);
	stack_t none = { .ss_flags = SS_DISABLE }, old = { 0 };

	CHECK_EQ(late_syscall(SYS_sigaltstack, (long)&none, (long)&old, 0, 0), 0);
	CHECK(old.ss_sp == stack && old.ss_flags == (int)SS_AUTODISARM);
	CHECK_OK(sigaltstack(NULL, &old));
	CHECK_EQ(old.ss_flags, SS_DISABLE);
}

static volatile int handled;
static sigset_t mask_in_handler;
static const char *volatile stack_in_handler;

static void note_signal(int signal, siginfo_t *info, void *context)
{
	(void)context;
	CHECK(signal == SIGSYS && info->si_code == SI_TKILL && info->si_pid == expected.pid);
	sigprocmask(SIG_BLOCK, NULL, &mask_in_handler);
	stack_in_handler = __builtin_frame_address(0);
	make_calls();
	handled++;
}

static void handle_one_sigsys(int flags)
{
	struct sigaction action = { .sa_sigaction = note_signal, .sa_flags = SA_SIGINFO | flags };
	int before = handled;

	prepare_calls();
	sigaddset(&action.sa_mask, SIGUSR1);
	CHECK_OK(sigaction(SIGSYS, &action, NULL));
	/* Traps are not the program's signals. */
	make_calls();
	CHECK_EQ(handled, before);
	raise(SIGSYS);
	CHECK_EQ(handled, before + 1);
}

TEST_STRICTLY(the_programs_sigsys_handler_gets_its_mask)
{
	sigset_t after;

	handle_one_sigsys(0);
	CHECK(sigismember(&mask_in_handler, SIGUSR1) && !sigismember(&mask_in_handler, SIGUSR2));
	CHECK(!sigprocmask(SIG_BLOCK, NULL, &after) && sigisemptyset(&after));
}

TEST_STRICTLY(the_programs_sigsys_handler_uses_the_alternate_stack_only_if_it_asks)
{
	const char *stack = install_stack(STACK_SIZE, 0);

	for (int asks = 0; asks < 2; asks++) {
		handle_one_sigsys(asks ? SA_ONSTACK : 0);
		CHECK_EQ((uintptr_t)stack_in_handler - (uintptr_t)stack < STACK_SIZE, asks);
	}
}

static void raise_sigsys(void)
{
	prctl(PR_SET_DUMPABLE, 0);
	raise(SIGSYS);
}

TEST_STRICTLY(the_programs_one_shot_sigsys_handler_is_reset)
{
	struct sigaction old;
	int status;

	handle_one_sigsys((int)SA_RESETHAND);
	CHECK(!sigaction(SIGSYS, NULL, &old) && old.sa_handler == SIG_DFL);
	make_calls();
	CHECK_OK(waitpid(start_fork(raise_sigsys), &status, 0));
	CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS);
}

TEST_STRICTLY(calls_are_trapped_while_the_program_ignores_sigsys)
{
	prepare_calls();
	signal(SIGSYS, SIG_IGN);
	raise(SIGSYS);
	make_calls();
}
