/* SPDX-License-Identifier: MIT */
/* See task.h. */
#ifndef BYSYSCALL_INJECT_X86_64_H
#define BYSYSCALL_INJECT_X86_64_H

#define SYSCALL_INSTRUCTION 0x050f
#define PC rip
#define SP rsp
#define NUMBER rax
#define RESULT rax
#define ARGUMENTS(all) &(all).rdi, &(all).rsi, &(all).rdx, &(all).r10, &(all).r8, &(all).r9
#define FIRST_CALL_SLACK 8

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

static inline _Noreturn void task_unmap_and_exit(void *memory, size_t size)
{
	__asm__ volatile("syscall; xor %%edi, %%edi; mov %[exit], %%eax; syscall"
			 :
			 : "a"(SYS_munmap), "D"(memory), "S"(size), [exit] "i"(SYS_exit));
	__builtin_unreachable();
}

/* The kernel goes on to refuse its thread pointer. */
static inline long thread_probe(unsigned long flags)
{
	return sys(SYS_clone, flags | CLONE_SETTLS, NULL, NULL, NULL, -1L);
}

#endif
