/* SPDX-License-Identifier: MIT */
/*
 * Tasks that share the caller's memory, so they cost little however big it is. Their end raises no
 * signal, and wait() does not see them.
 */
#ifndef BYSYSCALL_RAW_TASK_H
#define BYSYSCALL_RAW_TASK_H

#include <sched.h>
#include <sys/wait.h>

#include "sys.h"

/* Returns its pid. It shares the caller's TLS. @cleared is for CLONE_CHILD_CLEARTID. */
static inline long task_start(int (*function)(void *), void *argument, void *stack_top,
			      unsigned long flags, int *cleared)
{
	register int *r10 __asm__("r10") = cleared;
	long result = SYS_clone;

	__asm__ volatile(
		"syscall; test %%eax, %%eax; jnz 1f;"
		"mov %[argument], %%rdi; call *%[function];"
		"mov %%eax, %%edi; mov %[exit], %%eax; syscall; 1:"
		: "+a"(result)
		: "D"(flags | CLONE_VM | CLONE_UNTRACED), "S"((long)stack_top & -16),
		  "r"(r10), [function] "d"(function), [argument] "b"(argument), [exit] "i"(SYS_exit)
		: "rcx", "r11", "memory", "cc");
	return result;
}

static inline void task_wait(long pid)
{
	while (pid > 0 && sys(SYS_wait4, pid, NULL, __WALL) == -EINTR)
		continue;
}

#endif
