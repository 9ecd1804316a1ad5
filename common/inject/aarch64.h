/* SPDX-License-Identifier: MIT */
/* See task.h. */
#ifndef BYSYSCALL_INJECT_AARCH64_H
#define BYSYSCALL_INJECT_AARCH64_H

#include <limits.h>
#include <linux/sched.h>

#define SYSCALL_INSTRUCTION 0xd4000001
#define PC pc
#define SP sp
#define NUMBER regs[8]
#define RESULT regs[0]
#define ARGUMENTS(all) \
	(all).regs, (all).regs + 1, (all).regs + 2, (all).regs + 3, (all).regs + 4, (all).regs + 5
#define FIRST_CALL_SLACK 0

static inline long task_start(int (*function)(void *), void *argument, void *stack_top,
			      unsigned long flags, int *cleared)
{
	register long x0 __asm__("x0") = (long)(flags | CLONE_VM | CLONE_UNTRACED);
	register long x1 __asm__("x1") = (long)stack_top & -16;
	register int *x4 __asm__("x4") = cleared;
	register long x8 __asm__("x8") = SYS_clone;

	__asm__ volatile(
		"svc #0; cbnz x0, 1f;"
		"mov x0, %[argument]; blr %[function];"
		"mov x8, %[exit]; svc #0; 1:"
		: "+&r"(x0)
		: "r"(x1), "r"(x4),
		  "r"(x8), [function] "r"(function), [argument] "r"(argument), [exit] "i"(SYS_exit)
		: "memory");
	return x0;
}

static inline _Noreturn void task_unmap_and_exit(void *memory, size_t size)
{
	register void *x0 __asm__("x0") = memory;
	register size_t x1 __asm__("x1") = size;
	register long x8 __asm__("x8") = SYS_munmap;

	__asm__ volatile("svc #0; mov x0, #0; mov x8, %[exit]; svc #0"
			 :
			 : "r"(x0), "r"(x1), "r"(x8), [exit] "i"(SYS_exit));
	__builtin_unreachable();
}

/* The kernel takes any thread pointer here, but goes on to refuse its cgroup. */
static inline long thread_probe(unsigned long flags)
{
	struct clone_args args = { .flags = flags | CLONE_INTO_CGROUP, .cgroup = INT_MAX };

	return sys(SYS_clone3, &args, sizeof(args));
}

#endif
