/* SPDX-License-Identifier: MIT */
/* The library's side of monitor.h. */
#ifndef BYSYSCALL_COUNTS_H
#define BYSYSCALL_COUNTS_H

#include <stdbool.h>

#include "compiler.h"
#include "core/connect/process.h"
#include "core/symbols/symbols.h"
#include "monitor.h"
#include "reasons.h"

#pragma GCC visibility push(hidden)

extern struct monitor monitor;

extern struct counts {
	struct call_count calls[COUNTED_CALLS];
	const char *reasons[COUNTED_CALLS];
} counts;

/* For statistics, or for somebody who is watching. The gates stay shut meanwhile. */
static ALWAYS_INLINE bool is_counting(void)
{
	return LOAD(monitor.is_counting);
}

static ALWAYS_INLINE bool is_paused(void)
{
	return LOAD(monitor.is_paused);
}

/* These two are for while is_counting(). They are inline for the sake of raw/. */
static ALWAYS_INLINE void
count_in_table(uint64_t *count) /* NOLINT(readability-non-const-parameter) */
{
	__atomic_add_fetch(count, 1, __ATOMIC_RELAXED);
	/* A race loses a count, and nothing else. */
	STORE(monitor.observed_calls, LOAD(monitor.observed_calls) + 1);
	if (LOAD(monitor.observed_calls) == MOST_OBSERVED_CALLS)
		STORE(monitor.is_observed, false);
}

/* @reason is NULL if it was bypassed. */
static ALWAYS_INLINE void count_outcome(enum call call, const char *reason)
{
	if (reason)
		STORE(counts.reasons[call], reason);
	count_in_table(reason ? &counts.calls[call].passed : &counts.calls[call].bypassed);
	/* A forked child's statistics begin anew. */
	if (!reason && monitor.has_stats)
		__atomic_add_fetch(&process.bypassed[call], 1, __ATOMIC_RELAXED);
}

void count_call(enum call call, enum reason outcome);

#pragma GCC visibility pop

#endif
