/* SPDX-License-Identifier: MIT */
/* The 32-bit way into an x86-64 kernel, which has syscall numbers of its own. */
#ifndef BYSYSCALL_TEST_INT80_H
#define BYSYSCALL_TEST_INT80_H

#include "test.h"

#ifdef __x86_64__
static inline long int80(long number, long a, long b, long c)
{
	__asm__ volatile("int $0x80"
			 : "+a"(number)
			 : "b"(a), "c"(b), "d"(c)
			 : "r8", "r9", "r10", "r11", "memory");
	return number;
}

static inline void skip_on_fault(int signal)
{
	(void)signal;
	skip("the kernel has no 32-bit syscall table");
}
#endif

#endif
