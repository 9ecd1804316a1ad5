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

/* sys(SYS_close, fd) */
#define sys(...) sys_padded(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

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
