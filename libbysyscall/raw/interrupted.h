/* SPDX-License-Identifier: MIT */
/* What interrupted.c needs from an architecture's registers.c. */
#ifndef BYSYSCALL_RAW_INTERRUPTED_H
#define BYSYSCALL_RAW_INTERRUPTED_H

#include "signals.h"
#include "stubs.h"

#pragma GCC visibility push(hidden)

/* The libcs' own. Their handlers seldom return. */
#define GLIBC_CANCEL 32
#define MUSL_CANCEL 33

static inline bool is_cancellation(const struct arrival *arrival)
{
	return arrival->signal == GLIBC_CANCEL || arrival->signal == MUSL_CANCEL;
}

struct position {
	const uint8_t *at;
	struct frame *stack;
	long result; /* just after a syscall */
};

struct position position_of(const ucontext_t *context);

/* Whether the thread, with its registers as they were at @site, can be made to come here again. */
bool can_restart(const uint8_t *site);
/* If it cannot, it makes the call without the hook. */
void restart(ucontext_t *context, const uint8_t *site, bool is_passed);
/* Does what is left of the way out. */
void pop_frame(ucontext_t *context, const struct frame *frame);
/* Returns the register that holds the signals which signal_entry is to unblock. */
uint64_t *restart_signal_entry(ucontext_t *context);

/* In a stub, and before raw_framed. As hide_runtime(). */
bool hide_stub(const struct arrival *arrival, const struct stub *stub);
bool hide_prologue(const struct arrival *arrival);
/* Returns whether the thread was at an instruction of entry.S that needs no frame. */
bool hide_last_step(ucontext_t *context);

#pragma GCC visibility pop

#endif
