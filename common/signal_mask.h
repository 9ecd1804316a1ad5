/* SPDX-License-Identifier: MIT */
/* Keeping signal handlers from forking or jumping away while we hold a descriptor or a lock. */
#ifndef BYSYSCALL_SIGNAL_MASK_H
#define BYSYSCALL_SIGNAL_MASK_H

#include <signal.h>
#include <stdint.h>

#include "sys.h"

/* Blocking these would not delay them, and a watch must see them as the program has them. */
#define SYNCHRONOUS_SIGNALS (1ULL << (SIGSYS - 1) | 1ULL << (SIGBUS - 1) | 1ULL << (SIGSEGV - 1))

/* Returns the mask to restore. */
static inline uint64_t signals_block(uint64_t signals)
{
	uint64_t previous = 0;

	sys(SYS_rt_sigprocmask, SIG_BLOCK, &signals, &previous, sizeof(signals));
	return previous;
}

static inline void signals_restore(uint64_t mask)
{
	sys(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask));
}

#endif
