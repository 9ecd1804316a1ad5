/* SPDX-License-Identifier: MIT */
/* The rows of calls.h, as numbers and as tables. */
#ifndef BYSYSCALL_SYMBOLS_H
#define BYSYSCALL_SYMBOLS_H

#include "abi/layout.h"
#include "calls.h"

#pragma GCC visibility push(hidden)

#define CALL_ENUMERATOR(name, group, kind) CALL_##name,
enum call {
	FOR_EACH_SYMBOL(CALL_ENUMERATOR) SYMBOL_COUNT
};

/* The rest are never answered. */
#define COUNTED_CALLS (CALL_getentropy + 1)

/* How a call reached us: by its own name, or through syscall(). */
enum route {
	BY_NUMBER, /* first, so that one byte reaches its gates in raw/entry.S */
	BY_NAME,
	ROUTES
};

extern const unsigned char group_of[SYMBOL_COUNT];
extern const unsigned int need_of[SYMBOL_COUNT]; /* from required_syscalls.h, to answer it */
extern const char *const name_of[SYMBOL_COUNT];

#pragma GCC visibility pop

#endif
