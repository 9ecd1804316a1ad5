/* SPDX-License-Identifier: MIT */
/* What the exported wrappers share. */
#ifndef BYSYSCALL_PRELOAD_INTERPOSE_H
#define BYSYSCALL_PRELOAD_INTERPOSE_H

#include "compiler.h"
#include "core/symbols/symbols.h"

#pragma GCC visibility push(hidden)

/* Exports @function as @name, and as the alias that `ld --wrap=name` calls. */
#define INTERPOSE(name, function)                                           \
	EXPORT extern __typeof__(function) interposed_##name __asm__(#name) \
		__attribute__((alias(#function)));                          \
	EXPORT extern __typeof__(function) __wrap_##name __attribute__((alias(#function)))

/* random.c */
long answer_random(enum route route, void *buffer, size_t size, unsigned int flags);

/* prctl.c: passes on a prctl() or a syscall() that asks for a filter. */
long install_filter(enum call gateway, long a, long b, long c, long d, long e, long f, long g);
void notice_prctl(long option, long argument);

#pragma GCC visibility pop

#endif
