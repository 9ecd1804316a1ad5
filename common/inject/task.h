/* SPDX-License-Identifier: MIT */
/*
 * Tasks that share the caller's memory, so they cost little however big it is. Their end raises no
 * signal, and wait() does not see them.
 */
#ifndef BYSYSCALL_RAW_TASK_H
#define BYSYSCALL_RAW_TASK_H

#include <sched.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "sys.h"

/*
 * An architecture supplies:
 *
 * task_start()		runs a function in a task, on a stack, and returns its pid. The task shares
 *			the caller's TLS. @cleared is for CLONE_CHILD_CLEARTID.
 * task_unmap_and_exit()	for memory that holds the task's stack
 * thread_probe()	fails to start a thread: with EINVAL, if it would be in another pid
 *namespace SYSCALL_INSTRUCTION	as a word to poke PC, SP, NUMBER, RESULT, ARGUMENTS	their fields
 *in struct user_regs_struct FIRST_CALL_SLACK	what a function expects a call to have put on its
 *stack
 */
#ifdef __x86_64__
#include "x86_64.h"
#else
#include "aarch64.h"
#endif

static inline void task_wait(long pid)
{
	while (pid > 0 && sys(SYS_wait4, pid, NULL, __WALL) == -EINTR)
		continue;
}

#endif
