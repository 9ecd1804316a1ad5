/* SPDX-License-Identifier: MIT */
/*
 * A sample is an answer from the kernel, and the time when it was given. It holds for
 * SAMPLE_LIFE, while the thread stays on its CPU. CPU time is then the sample's plus the time
 * since.
 *
 * That runs ahead of the kernel when a hypervisor or an interrupt takes the CPU. So every answer
 * raises a high-water mark, and no later one is below it. docs/limits.md has the contract.
 *
 * A signal handler may interrupt any step, take a sample of its own, and return or jump away. So
 * nothing here is locked. A reader checks that the sample is still the one that it began with. A
 * writer first claims the sample as its own draft, and stops storing once that claim is gone.
 */
#ifndef BYSYSCALL_CPU_SAMPLE_H
#define BYSYSCALL_CPU_SAMPLE_H

#include <time.h>

#include "clock.h"
#include "core/connect/process.h"
#include "core/connect/thread.h"
#include "sys.h"

#pragma GCC visibility push(hidden)

#define SAMPLE_LIFE(scope) ((scope) == SCOPE_THREAD ? THREAD_SAMPLE_LIFE : PROCESS_SAMPLE_LIFE)

/* We cannot tell when, in between, the kernel looked at the clock. */
#define LONGEST_ASKING (50 * MICROSECOND)

/* The process's high-water mark rises in steps, or busy threads would fight over its cache line. */
#define PROCESS_STEP MICROSECOND

enum scope {
	SCOPE_THREAD,
	SCOPE_PROCESS,
	SCOPES
};

/* Whole words, for store_while(). */
struct cpu_sample {
	/* A copy of asked, once the sample is complete. Until then zero, or its writer's DRAFT. */
	uint64_t born;
	/* The monotonic time before the kernel was asked, and the CPU time then. */
	uint64_t asked, total;
	/* The enrolment that it belongs to. */
	const struct slot *slot;
	uint64_t key;
	const struct activity *activity;
	/* What must not have moved since. */
	uint64_t interruptions, events, fallbacks;
};

struct timekeeper {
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
	return scope == SCOPE_THREAD ? &clocks.keeper->high_water : &process.high_water;
}

/* Returns the level afterwards. */
static ALWAYS_INLINE uint64_t raise_to(enum scope scope, uint64_t *level, uint64_t wanted)
{
	uint64_t seen = LOAD(*level);

	while (seen < wanted) {
		uint64_t expected = seen;

		if (scope == SCOPE_THREAD)
			seen = arch_cmpxchg_local(level, expected, wanted);
		else
			__atomic_compare_exchange_n(level, &seen, wanted, false, __ATOMIC_RELAXED,
						    __ATOMIC_RELAXED);
		if (likely(seen == expected))
			return wanted;
	}
	return seen;
}

/* Begins a read. Whatever is loaded between this and sample_holds() belongs to one sample. */
static ALWAYS_INLINE uint64_t sample_open(const struct cpu_sample *sample)
{
	uint64_t born = LOAD(sample->born);

	signal_fence();
	return born;
}

/* Gives the CPU time that it implies, if the sample held until now. */
static ALWAYS_INLINE bool sample_holds(struct clocks clocks, const struct cpu_sample *sample,
				       uint64_t born, enum scope scope, const uint64_t *gate,
				       uint64_t *estimate)
{
	const struct slot *slot;
	uint64_t age;

	if ((int64_t)born <= 0)
		return false;
	slot = LOAD(sample->slot);
	/* Before the clock too, which the thread may just have been forbidden. */
	if (!likely(LOAD(slot->interruptions) == (__u32)sample->interruptions))
		return false;
	age = clocks.read(CLOCK_MONOTONIC) - born;
	*estimate = LOAD(sample->total) + age;
	return likely(age < SAMPLE_LIFE(scope)) &&
	       likely(table_load(&slot->interruptions) == (__u32)sample->interruptions) &&
	       likely(scope == SCOPE_THREAD ||
		      table_load(&sample->activity->events) == (__u32)sample->events) &&
	       likely(LOAD(high_water_of(clocks, scope)->fallbacks) == (__u32)sample->fallbacks) &&
	       likely(read_valid(sample->key, slot, gate)) && likely(LOAD(sample->born) == born);
}

/* Returns the CPU time to answer with. */
static ALWAYS_INLINE uint64_t settle_estimate(struct clocks clocks, enum scope scope,
					      uint64_t estimate)
{
	uint64_t *level = &high_water_of(clocks, scope)->total, total = LOAD(*level);

	if (scope == SCOPE_THREAD || estimate >= total + PROCESS_STEP)
		return raise_to(scope, level, estimate);
	return total;
}

/* Gives the CPU time, if the sample holds. */
static ALWAYS_INLINE bool sample_read(struct clocks clocks, const struct cpu_sample *sample,
				      enum scope scope, const uint64_t *gate, uint64_t *total)
{
	if (!sample_holds(clocks, sample, sample_open(sample), scope, gate, total))
		return false;
	*total = settle_estimate(clocks, scope, *total);
	return true;
}

static ALWAYS_INLINE void draft_store(struct cpu_sample *sample, void *word, uint64_t value)
{
	store_while(&sample->born, DRAFT, word, value);
}

static ALWAYS_INLINE void draft_discard(struct cpu_sample *sample)
{
	arch_cmpxchg_local(&sample->born, DRAFT, 0);
}

static ALWAYS_INLINE void draft_publish(struct cpu_sample *sample)
{
	signal_fence();
	arch_cmpxchg_local(&sample->born, DRAFT, LOAD(sample->asked));
}

/* Begins a draft, after which the kernel is asked. Returns the count of fallbacks so far. */
static ALWAYS_INLINE unsigned int sample_begin(struct clocks clocks, struct cpu_sample *sample,
					       enum scope scope)
{
	const struct activity *activity;
	const struct slot *slot;
	unsigned int fallbacks;

	STORE(sample->born, DRAFT);
	signal_fence();
	fallbacks = __atomic_load_n(&high_water_of(clocks, scope)->fallbacks, __ATOMIC_ACQUIRE);
	draft_store(sample, &sample->key, thread_begin(clocks.thread, &slot));
	activity = LOAD(clocks.thread->activity);
	draft_store(sample, &sample->slot, (uintptr_t)slot);
	draft_store(sample, &sample->activity, (uintptr_t)activity);
	draft_store(sample, &sample->interruptions, table_load(&slot->interruptions));
	draft_store(sample, &sample->events, table_load(&activity->events));
	draft_store(sample, &sample->fallbacks, fallbacks);
	draft_store(sample, &sample->asked, clocks.read(CLOCK_MONOTONIC));
	return fallbacks;
}

/* Adds the kernel's answer to the draft. Returns the CPU time to answer with. */
static ALWAYS_INLINE uint64_t sample_measure(struct clocks clocks, struct cpu_sample *sample,
					     enum scope scope, uint64_t kernel_total)
{
	uint64_t asking = clocks.read(CLOCK_MONOTONIC) - LOAD(sample->asked);
	struct high_water *highest = high_water_of(clocks, scope);

	draft_store(sample, &sample->total, kernel_total - asking);
	/* Summing thousands of threads is slow, and the kernel's sum is a tick old anyway. */
	if (scope == SCOPE_THREAD && asking > LONGEST_ASKING)
		draft_discard(sample);
	raise_to(scope, &highest->kernel_total, kernel_total);
	return raise_to(scope, &highest->total, kernel_total);
}

/* The same, for a sample with nothing beside it, which is then complete. */
static ALWAYS_INLINE uint64_t sample_finish(struct clocks clocks, struct cpu_sample *sample,
					    enum scope scope, uint64_t kernel_total)
{
	uint64_t total = sample_measure(clocks, sample, scope, kernel_total);

	draft_publish(sample);
	return total;
}

/* What a fallback answers if the kernel says @total, perhaps rounded down to a microsecond. */
static ALWAYS_INLINE uint64_t above_high_water(const struct high_water *highest, uint64_t total)
{
	bool is_ours = total + MICROSECOND > highest->kernel_total;

	return is_ours && total < highest->total ? highest->total : total;
}

#pragma GCC visibility pop

#endif
