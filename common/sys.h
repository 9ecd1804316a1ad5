/* SPDX-License-Identifier: MIT */
/*
 * Syscalls that nobody can interpose, that leave errno alone, and that are no cancellation points.
 * They return a negative error number on failure.
 */
#ifndef BYSYSCALL_SYS_H
#define BYSYSCALL_SYS_H

#include <errno.h>
#include <stdbool.h>
#include <sys/syscall.h>

#if defined(__x86_64__) && !defined(__ILP32__)
#include "arch/x86_64.h"
#elif defined(__aarch64__)
#include "arch/aarch64.h"
#else
#error "bysyscall supports x86-64 and arm64"
#endif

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
