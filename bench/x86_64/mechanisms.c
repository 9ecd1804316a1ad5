// SPDX-License-Identifier: MIT
/*
 * Usage: mechanisms ptrace|seccomp|int3|dispatch
 *
 * Prints the nanoseconds of a getpid that is caught in another way, and answered with 1.
 */
#include <err.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../programs/timing.h"
#include "sys.h"

static volatile char selector;

static void expect_answer(long answer)
{
	if (answer != 1)
		errx(1, "the call was not caught");
}

static long breakpoint(void)
{
	long result = SYS_getpid;

	__asm__ volatile("int3" : "+a"(result));
	return result;
}

LOOP(syscall, selector = SYSCALL_DISPATCH_FILTER_BLOCK; expect_answer(sys(SYS_getpid)))
LOOP(breakpoint, expect_answer(breakpoint()))

static void answer(int signal, siginfo_t *info, void *context)
{
	(void)signal;
	(void)info;
	selector = SYSCALL_DISPATCH_FILTER_ALLOW;
	((ucontext_t *)context)->uc_mcontext.gregs[REG_RAX] = 1;
}

static void trap_by_seccomp(void)
{
	struct sock_filter code[] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
					       offsetof(struct seccomp_data, nr)),
				      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getpid, 0, 1),
				      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
				      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW) };

	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ ARRAY_SIZE(code), code });
}

/* Returns in the traced child. */
static void trace_a_child(void)
{
	const size_t number = offsetof(struct user_regs_struct, orig_rax);
	pid_t child = fork();
	int status;

	if (!child) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		raise(SIGSTOP);
		return;
	}
	while (waitpid(child, &status, 0) > 0 && WIFSTOPPED(status)) {
		if (ptrace(PTRACE_PEEKUSER, child, number, NULL) == SYS_getpid)
			ptrace(PTRACE_POKEUSER, child, offsetof(struct user_regs_struct, rax), 1L);
		ptrace(PTRACE_SYSCALL, child, NULL, NULL);
	}
	exit(WEXITSTATUS(status));
}

int main(int argc, char **argv)
{
	const struct sigaction action = { .sa_sigaction = answer, .sa_flags = SA_SIGINFO };
	const char *name = argc == 2 ? argv[1] : "";
	timed_loop *loop = loop_syscall;
	double costs[2];

	sigaction(SIGSYS, &action, NULL);
	sigaction(SIGTRAP, &action, NULL);
	if (!strcmp(name, "ptrace"))
		trace_a_child();
	else if (!strcmp(name, "seccomp"))
		trap_by_seccomp();
	else if (!strcmp(name, "dispatch"))
		prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &selector);
	else if (!strcmp(name, "int3"))
		loop = loop_breakpoint;
	else
		errx(2, "usage: mechanisms ptrace|seccomp|int3|dispatch");
	time_pair((timed_loop *[]){ loop, loop }, costs);
	printf("%f\n", costs[0]);
	return 0;
}
