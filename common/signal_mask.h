/* SPDX-License-Identifier: MIT */
/* The one way to block signals. A set is the kernel's word, so it needs no libc. */
#ifndef BYSYSCALL_SIGNAL_MASK_H
#define BYSYSCALL_SIGNAL_MASK_H

#include <signal.h>
#include <stdint.h>

#include "sys.h"

#define SIGNAL_BIT(signal) (1ULL << ((signal)-1))
#define ALL_SIGNALS (~0ULL)
#define FAULT_SIGNALS (SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGSEGV))

/*
 * What the libraries block, to keep handlers from forking or jumping away while they hold
 * something. If a fault, a filter or a single step raised one of the rest while it was blocked,
 * that would kill.
 */
#define ASYNC_SIGNALS (~(FAULT_SIGNALS | SIGNAL_BIT(SIGSYS) | SIGNAL_BIT(SIGTRAP)))

/* Returns the mask that there was. */
static inline uint64_t signals_change(int how, uint64_t signals)
{
	uint64_t previous = 0;

	sys(SYS_rt_sigprocmask, how, &signals, &previous, sizeof(signals));
	return previous;
}

#define signals_block(signals) signals_change(SIG_BLOCK, signals)
#define signals_unblock(signals) signals_change(SIG_UNBLOCK, signals)
#define signals_restore(mask) signals_change(SIG_SETMASK, mask)

#endif
