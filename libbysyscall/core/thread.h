/* SPDX-License-Identifier: MIT */
/* A thread's state, and the check that every fast path ends with. */
#ifndef BYSYSCALL_THREAD_H
#define BYSYSCALL_THREAD_H

#include <stdbool.h>
#include <stdint.h>

#include "compiler.h"
#include "reasons.h"

#pragma GCC visibility push(hidden)

struct thread {
	/* Epoch plus generation at enrolment. Both only grow, so one comparison checks the two. */
	uint64_t key;
	const struct slot *slot;
	const __u32 *parent_counter;
	const struct activity *activity;
	bool found_a_wait;
	const __u64 *cells;
	__u32 parent_exits;
	__u32 tid;
	stored_id pid; /* as the slot had it then */
	/* The groups that the daemon serves. */
	unsigned int groups;
	/* Why enrolment last failed, how many misses that earned, and how many are left. */
	enum reason failure;
	unsigned int backoff;
	unsigned int wait;
	bool has_waited; /* to become hot, since it last enrolled */
	/* Set when this stands in for a thread with other TLS than ours. */
	const uintptr_t *thread_pointer;
};

extern const struct slot no_slot;
#define NEW_THREAD                                                    \
	{                                                             \
		.slot = &no_slot, .parent_counter = &no_slot.filtered \
	}

/* Its pointers always lead to readable memory, so the fast paths test none. */
extern THREAD_LOCAL struct thread self;

/* Begins a read. The key comes first, in case a signal handler enrols again under us. */
static ALWAYS_INLINE uint64_t thread_begin(const struct thread *thread, const struct slot **slot)
{
	uint64_t key = LOAD(thread->key);

	signal_fence();
	*slot = LOAD(thread->slot);
	return key;
}

#define read_begin(slot) thread_begin(&self, slot)

/* Whether what was loaded since read_begin() is this thread's own, and true. */
static ALWAYS_INLINE bool read_valid(uint64_t key, const struct slot *slot, const uint64_t *gate)
{
	signal_fence();
	return key == slot_generation(slot) + LOAD(*gate);
}

#pragma GCC visibility pop

#endif
