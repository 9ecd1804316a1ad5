/* SPDX-License-Identifier: MIT */
/*
 * Syscalls that nobody can interpose, that leave errno alone, and that are no cancellation points.
 * They return a negative error number on failure.
 */
#ifndef BYSYSCALL_SYS_H
#define BYSYSCALL_SYS_H

#include <errno.h>
#include <stdbool.h>

#include "arch/arch.h"

#define sys_padded(number, a, b, c, d, e, f, ...) \
	arch_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* Exactly the call that the program has asked for, so no business of required_syscalls.h. */
#define sys_for_program(...) sys_padded(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

/* sys(SYS_close, fd) */
#ifndef IN_LIBRARY
#define sys sys_for_program
#else
#include "required_syscalls.h"

static inline __attribute__((always_inline)) long sys_listed(long number, long a, long b, long c,
							     long d, long e, long f)
{
	require_row(number, a, b, c, d);
	return arch_syscall(number, a, b, c, d, e, f);
}

#define sys_listed_padded(number, a, b, c, d, e, f, ...) \
	sys_listed(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define sys(...) sys_listed_padded(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#endif

static inline bool sys_failed(long result)
{
	return (unsigned long)result > -4096UL;
}

/* Turns a syscall's result into a libc function's. */
static inline long with_errno(long result)
{
	if (!sys_failed(result))
		return result;
	errno = (int)-result;
	return -1;
}

#endif
