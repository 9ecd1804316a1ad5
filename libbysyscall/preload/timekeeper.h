/* SPDX-License-Identifier: MIT */
/* The steps that every CPU-time wrapper takes, with the calling thread's own state. */
#ifndef BYSYSCALL_PRELOAD_TIMEKEEPER_H
#define BYSYSCALL_PRELOAD_TIMEKEEPER_H

#include "core/calls/buffers.h"
#include "core/calls/clock.h"
#include "core/calls/cpu_sample.h"
#include "core/report/counts.h"

#pragma GCC visibility push(hidden)

extern THREAD_LOCAL struct timekeeper timekeeper;

#define OWN_CLOCKS ((struct clocks){ &self, &timekeeper, read_clock })

/*
 * The two halves of a call. One answers from a sample, if that holds. The other asks the kernel,
 * answers from that, and leaves a new sample.
 */
typedef bool sample_reader(enum scope scope, const uint64_t *gate, void *answer);
typedef void sample_renewer(enum scope scope, void *answer);

void forget_parents_time(void);

static ALWAYS_INLINE uint64_t timekeeper_enter(void)
{
	uint64_t epoch = LOAD(process.epoch);

	signal_fence();
	return epoch;
}

/* Returns false in a child that a signal handler has forked since timekeeper_enter(). */
static ALWAYS_INLINE bool timekeeper_leave(uint64_t epoch)
{
	bool same_process;

	signal_fence();
	same_process = LOAD(process.epoch) == epoch;
	if (!likely(same_process))
		forget_parents_time();
	return same_process;
}

/* @buffer is the program's. */
static ALWAYS_INLINE bool time_quickly(enum call call, enum scope scope, sample_reader *read,
				       void *answer, const void *buffer, size_t size)
{
	const uint64_t *gate = gate_of(BY_NAME, call);
	uint64_t epoch;
	bool held;

	if (!may_answer(gate) || (size && !buffer_is_sound(buffer, size)))
		return false;
	epoch = timekeeper_enter();
	held = read(scope, gate, answer);
	return likely(timekeeper_leave(epoch)) && likely(held);
}

/* Enrols, if that is due. Returns REASON_NONE if the thread may have samples. */
enum reason time_admit(enum call call);

/* Returns false if the caller must fall back. */
bool time_slowly(enum call call, enum scope scope, sample_reader *read, sample_renewer *renew,
		 void *answer);

/* A fallback takes a copy of the high-water mark, asks the kernel, and then says that it has. */
struct high_water fallback_begin(enum scope scope);
void fallback_finish(enum scope scope);

#pragma GCC visibility pop

#endif
