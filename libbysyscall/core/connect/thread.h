/* SPDX-License-Identifier: MIT */
/* A thread's state, and the checks that every fast path begins and ends with. */
#ifndef BYSYSCALL_THREAD_H
#define BYSYSCALL_THREAD_H

#include <sched.h>

#include "process.h"

#pragma GCC visibility push(hidden)

struct thread {
	/*
	 * Epoch plus generation at enrolment. Both only grow, so one comparison checks the two. The
	 * struct's own address is added, so that a copy of a thread's TLS is worth nothing.
	 */
	uint64_t key;
	/* Up to @failure, whole words that enrolment writes under the key. */
	const struct slot *slot;
	/* Not zero if this stands in for a thread with other TLS than ours. */
	uintptr_t thread_pointer;
	const __u32 *parent_counter;
	const struct activity *activity;
	__u32 parent_exits, tid;
	unsigned int unchecked; /* needs: the answers that a tracer has yet to agree with */
	bool found_a_wait;
	bool has_waited; /* to become hot, since it last enrolled */
	/* Why enrolment last failed, how many misses that earned, and how many are left. */
	enum reason failure __attribute__((aligned(8)));
	unsigned int backoff, wait;
	uint64_t traced_key; /* the epoch plus its address, while traced_threads includes it */
};

extern const struct slot no_slot;
#define NEW_THREAD                                                   \
	{                                                            \
		.slot = &no_slot, .parent_counter = &no_slot.refused \
	}

/* Its pointers always lead to readable memory, so the fast paths test none. */
extern THREAD_LOCAL struct thread self;

/* A sandbox's helper may run on such a block. */
static ALWAYS_INLINE bool tls_is_blank(void)
{
	return !likely(arch_can_reach_tls()) || !likely(LOAD(self.slot));
}

/* Whether TLS may be touched. An IFUNC resolver can call us before we have been relocated. */
static ALWAYS_INLINE bool has_tls(void)
{
	return likely(LOAD(connection) != REASON_TOO_EARLY) && !tls_is_blank();
}

/* Begins a fast path. No gate is open before the constructor has run. */
static ALWAYS_INLINE bool may_answer(const uint64_t *gate)
{
	return likely(LOAD(*gate)) && !tls_is_blank();
}

/* Begins a read. The key comes first, in case a signal handler enrols again under us. */
static ALWAYS_INLINE uint64_t thread_begin(const struct thread *thread, const struct slot **slot)
{
	uint64_t key = LOAD(thread->key);

	signal_fence();
	*slot = LOAD(thread->slot);
	return key - (uintptr_t)thread;
}

#define read_begin(slot) thread_begin(&self, slot)

/* Whether what was loaded since read_begin() is this thread's own, and true. */
static ALWAYS_INLINE bool read_valid(uint64_t key, const struct slot *slot, const uint64_t *gate)
{
	signal_fence();
	return key == slot_generation(slot) + LOAD(*gate);
}

/* Whether the thread has a valid slot, and filters that allow these needs. */
static ALWAYS_INLINE bool thread_may(const struct thread *thread, unsigned int needs,
				     const uint64_t *gate)
{
	const struct slot *slot;
	const uint64_t key = thread_begin(thread, &slot);

	return !(table_load(&slot->refused) & needs) && read_valid(key, slot, gate);
}

/* The daemon has tested that its hooks see this call, but a sysctl may have changed that since. */
static ALWAYS_INLINE void thread_unsharing(struct thread *thread, long flags)
{
	if (flags & CLONE_NEWUSER)
		STORE(thread->key, 0);
}

/*
 * A signal handler may interrupt a write of several words, make its own, and return or jump away.
 * So the writer puts this in a guard word, and stops storing once that is gone. No two calls that
 * can still run have the same frame, so every step of a write must be inlined into one function.
 */
#define DRAFT ((uintptr_t)__builtin_frame_address(0) | 1ULL << 63)

/*
 * Stores into a word of this thread's, unless a handler has changed @guard. One that comes after
 * the check stores a later value, which the swap then leaves alone.
 */
static ALWAYS_INLINE void store_while(const uint64_t *guard, uint64_t expected, void *word,
				      uint64_t value)
{
	uint64_t old = LOAD(*(uint64_t *)word);

	signal_fence();
	if (old != value && LOAD(*guard) == expected)
		arch_cmpxchg_local(word, old, value);
	signal_fence();
}

/* @size is whole words. */
static ALWAYS_INLINE void draft_copy(const uint64_t *guard, void *to, const void *from, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t word;

		__builtin_memcpy(&word, (const char *)from + at, sizeof(word));
		store_while(guard, DRAFT, (char *)to + at, word);
	}
}

#pragma GCC visibility pop

#endif
