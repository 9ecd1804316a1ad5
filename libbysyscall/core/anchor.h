/* SPDX-License-Identifier: MIT */
/*
 * An anchor is an answer from the kernel, and the time when it was given. It holds for
 * ANCHOR_LIFE, while the thread stays on its CPU. CPU time is then the anchor's plus the time
 * since.
 *
 * That runs ahead of the kernel when a hypervisor or an interrupt takes the CPU. So every answer
 * raises a high-water mark, and no later one is below it. docs/cputime.md has the contract.
 */
#ifndef BYSYSCALL_ANCHOR_H
#define BYSYSCALL_ANCHOR_H

#include <time.h>

#include "anchor_life.h"
#include "next.h"
#include "process.h"
#include "thread.h"

#pragma GCC visibility push(hidden)

#define SECOND 1000000000ULL
#define ANCHOR_LIFE(scope) ((scope) == SCOPE_THREAD ? THREAD_ANCHOR_LIFE : PROCESS_ANCHOR_LIFE)

/* We cannot tell when, in between, the kernel looked at the clock. */
#define LONGEST_ASKING (50 * MICROSECOND)

/* The process's high-water mark rises in steps, or busy threads would fight over its cache line. */
#define PROCESS_STEP MICROSECOND

enum scope {
	SCOPE_THREAD,
	SCOPE_PROCESS,
	SCOPES
};

struct anchor {
	/* The enrolment that it belongs to. No slot, no anchor. */
	const struct slot *slot;
	uint64_t key;
	const struct activity *activity;
	/* What must not have moved since. */
	__u32 interruptions, events;
	unsigned int fallbacks;
	/* The monotonic time before the kernel was asked. */
	uint64_t born;
	/* CPU time minus monotonic time. */
	uint64_t offset;
};

struct timekeeper {
	/* A signal handler that finds this set leaves the anchors alone, and asks the kernel. */
	bool busy;
	/* The high-water mark's. A forked child starts afresh. */
	uint64_t epoch;
	struct high_water high_water;
};

static ALWAYS_INLINE uint64_t nanoseconds(const struct timespec *time)
{
	return time->tv_sec * SECOND + time->tv_nsec;
}

static ALWAYS_INLINE int give_timespec(struct timespec *time, uint64_t total)
{
	time->tv_sec = (time_t)(total / SECOND);
	time->tv_nsec = (long)(total % SECOND);
	return 0;
}

typedef int clock_function(clockid_t clock, struct timespec *time);

extern THREAD_LOCAL struct timekeeper timekeeper;

/* Only once a thread has enrolled. */
static ALWAYS_INLINE uint64_t read_clock(clockid_t clock)
{
	struct timespec time;

	((clock_function *)(void (*)(void))LOAD(next_functions[CALL_clock_gettime]))(clock, &time);
	return nanoseconds(&time);
}

static ALWAYS_INLINE struct high_water *high_water_of(enum scope scope)
{
	return scope == SCOPE_THREAD ? &timekeeper.high_water : &LOAD(process)->high_water;
}

/* Returns the level afterwards. */
static ALWAYS_INLINE uint64_t raise_to(enum scope scope, uint64_t *level, uint64_t wanted)
{
	uint64_t seen = LOAD(*level);

	if (scope == SCOPE_THREAD) {
		seen = seen < wanted ? wanted : seen;
		STORE(*level, seen);
		return seen;
	}
	while (seen < wanted)
		if (__atomic_compare_exchange_n(level, &seen, wanted, true, __ATOMIC_RELAXED,
						__ATOMIC_RELAXED))
			return wanted;
	return seen;
}

/* Gives the monotonic time, if the anchor held until then. */
static ALWAYS_INLINE bool anchor_holds(const struct anchor *anchor, enum scope scope,
				       const uint64_t *gate, uint64_t *now)
{
	if (!anchor->slot)
		return false;
	*now = read_clock(CLOCK_MONOTONIC);
	return likely(*now - anchor->born < ANCHOR_LIFE(scope)) &&
	       likely(table_load(&anchor->slot->interruptions) == anchor->interruptions) &&
	       likely(scope == SCOPE_THREAD ||
		      table_load(&anchor->activity->events) == anchor->events) &&
	       likely(LOAD(high_water_of(scope)->fallbacks) == anchor->fallbacks) &&
	       likely(read_valid(anchor->key, anchor->slot, gate));
}

/* Gives the CPU time, if the anchor holds. */
static ALWAYS_INLINE bool anchor_read(const struct anchor *anchor, enum scope scope,
				      const uint64_t *gate, uint64_t *total)
{
	uint64_t now, *level = &high_water_of(scope)->total;

	if (!anchor_holds(anchor, scope, gate, &now))
		return false;
	*total = LOAD(*level);
	if (scope == SCOPE_THREAD || now + anchor->offset >= *total + PROCESS_STEP)
		*total = raise_to(scope, level, now + anchor->offset);
	return true;
}

#pragma GCC visibility pop

#endif
