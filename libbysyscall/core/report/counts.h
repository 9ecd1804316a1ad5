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

static ALWAYS_INLINE union switches switches_now(void)
{
	return (union switches){ .word = LOAD(monitor.switches.word) };
}

static ALWAYS_INLINE bool is_paused(void)
{
	return switches_are_paused(switches_now());
}

/* In milliseconds of LEASE_CLOCK. symbols/libc.c has it, and raw/ its own. */
uint64_t lease_time(void);

static ALWAYS_INLINE void check_leases(void)
{
	const uint64_t now = lease_time();

	if (switches_now().trial.is_on && !lease_holds(LOAD(monitor.trial_until), now))
		STORE(monitor.switches.trial.is_on, false);
	/* Nothing would end a trial that outlasted the counting. */
	if (!lease_holds(LOAD(monitor.observed_until), now) && !switches_now().trial.is_on)
		STORE(monitor.is_observed, false);
}

/* These two are for while is_counting(). They are inline for the sake of raw/. */
static ALWAYS_INLINE void
count_in_table(uint64_t *count) /* NOLINT(readability-non-const-parameter) */
{
	__atomic_add_fetch(count, 1, __ATOMIC_RELAXED);
	if (LOAD(monitor.is_observed))
		check_leases();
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

/* Takes up what the command has left in this limit on file locks, if anything. */
void switches_inherit(uint64_t limit);

void count_call(enum call call, enum reason outcome);

#pragma GCC visibility pop

#endif
