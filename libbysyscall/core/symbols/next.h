/* SPDX-License-Identifier: MIT */
/* The definitions that ours hide: libc's, or those of another interposer such as fakeroot. */
#ifndef BYSYSCALL_NEXT_H
#define BYSYSCALL_NEXT_H

#include <stdbool.h>

#include "compiler.h"
#include "symbols.h"

#pragma GCC visibility push(hidden)

/* Null under musl. */
EXPORT extern const char *gnu_get_libc_version(void) __attribute__((weak));

/*
 * Like dlvsym(RTLD_NEXT), or dlsym() if @version is NULL. It also sees the objects that dlopen()
 * has kept out of the global scope.
 */
void *next_definition(const char *name, const char *version);
/* Fills in those that are null, from the objects after ours, in one pass. */
void next_definitions(const char *const *names, const char *const *versions, void **found,
		      size_t count);
bool next_stays_loaded(void *function);
/* Whether it lies in an object that was loaded after ours. */
bool next_follows_us(const void *address);

/* Or our own stand-in for it. */
bool next_is_libcs(void *function);

/* Both ABIs let a caller pass more words than the callee takes. */
typedef long next_function(long, long, long, long, long, long, long);
extern next_function *next_functions[SYMBOL_COUNT];
extern bool next_is_foreign[SYMBOL_COUNT]; /* another interposer's, not libc's */
next_function *next_resolve(enum call call);
void next_resolve_all(void);

/* Passes on a prctl() or a syscall(). The I/O library overrides these, to see the call first. */
long pass_on_prctl(long option, long b, long c, long d, long e);
long pass_on_syscall(long number, long a, long b, long c, long d, long e, long f);

/* Works before the constructor has run, too. */
static inline next_function *next(enum call call)
{
	next_function *known = LOAD(next_functions[call]);

	return likely(known) ? known : next_resolve(call);
}

/* Hands a call on by the route that it came. */
static inline long forward(enum route route, enum call call, long number, long a, long b, long c)
{
	if (route == BY_NUMBER)
		return next(CALL_syscall)(number, a, b, c, 0, 0, 0);
	return next(call)(a, b, c, 0, 0, 0, 0);
}

#pragma GCC visibility pop

#endif
