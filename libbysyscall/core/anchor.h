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

#include "clock.h"
#include "process.h"
#include "thread.h"

#pragma GCC visibility push(hidden)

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

/* One thread's state, and its way to the kernel's clocks. --raw keeps these outside any TLS. */
struct clocks {
	const struct thread *thread;
	struct timekeeper *keeper;
	uint64_t (*read)(clockid_t clock);
};

static ALWAYS_INLINE struct high_water *high_water_of(struct clocks clocks, enum scope scope)
{
	return scope == SCOPE_THREAD ? &clocks.keeper->high_water : &LOAD(process)->high_water;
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
static ALWAYS_INLINE bool anchor_holds(struct clocks clocks, const struct anchor *anchor,
				       enum scope scope, const uint64_t *gate, uint64_t *now)
{
	if (!anchor->slot)
		return false;
	*now = clocks.read(CLOCK_MONOTONIC);
	return likely(*now - anchor->born < ANCHOR_LIFE(scope)) &&
	       likely(table_load(&anchor->slot->interruptions) == anchor->interruptions) &&
	       likely(scope == SCOPE_THREAD ||
		      table_load(&anchor->activity->events) == anchor->events) &&
	       likely(LOAD(high_water_of(clocks, scope)->fallbacks) == anchor->fallbacks) &&
	       likely(read_valid(anchor->key, anchor->slot, gate));
}

/* Gives the CPU time, if the anchor holds. */
static ALWAYS_INLINE bool anchor_read(struct clocks clocks, const struct anchor *anchor,
				      enum scope scope, const uint64_t *gate, uint64_t *total)
{
	uint64_t now, *level = &high_water_of(clocks, scope)->total;

	if (!anchor_holds(clocks, anchor, scope, gate, &now))
		return false;
	*total = LOAD(*level);
	if (scope == SCOPE_THREAD || now + anchor->offset >= *total + PROCESS_STEP)
		*total = raise_to(scope, level, now + anchor->offset);
	return true;
}

/*
 * The kernel is asked between this and anchor_finish(). Returns whether a fallback has answered
 * since the anchor was last taken.
 */
static ALWAYS_INLINE bool anchor_begin(struct clocks clocks, struct anchor *anchor,
				       enum scope scope)
{
	unsigned int fallbacks =
		__atomic_load_n(&high_water_of(clocks, scope)->fallbacks, __ATOMIC_ACQUIRE);
	bool fell_back = fallbacks != anchor->fallbacks;

	anchor->key = thread_begin(clocks.thread, &anchor->slot);
	anchor->activity = LOAD(clocks.thread->activity);
	anchor->interruptions = table_load(&anchor->slot->interruptions);
	anchor->events = table_load(&anchor->activity->events);
	anchor->fallbacks = fallbacks;
	anchor->born = clocks.read(CLOCK_MONOTONIC);
	return fell_back;
}

/* Returns the CPU time to answer with. */
static ALWAYS_INLINE uint64_t anchor_finish(struct clocks clocks, struct anchor *anchor,
					    enum scope scope, uint64_t kernel_total)
{
	uint64_t now = clocks.read(CLOCK_MONOTONIC);
	struct high_water *mark = high_water_of(clocks, scope);

	anchor->offset = kernel_total - now;
	/* Summing thousands of threads is slow, and the kernel's sum is a tick old anyway. */
	if (scope == SCOPE_THREAD && now - anchor->born > LONGEST_ASKING)
		anchor->slot = NULL;
	raise_to(scope, &mark->kernel_total, kernel_total);
	return raise_to(scope, &mark->total, kernel_total);
}

/* What a fallback answers if the kernel says @total, perhaps rounded down to a microsecond. */
static ALWAYS_INLINE uint64_t above_high_water(const struct high_water *mark, uint64_t total)
{
	bool is_ours = total + MICROSECOND > mark->kernel_total;

	return is_ours && total < mark->total ? mark->total : total;
}

#pragma GCC visibility pop

#endif
