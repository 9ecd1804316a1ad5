/* SPDX-License-Identifier: MIT */
/* We have no TLS in the program's threads, so their state is found by their thread pointer. */
#ifndef BYSYSCALL_RAW_THREADS_H
#define BYSYSCALL_RAW_THREADS_H

#include "core/calls/cpu_sample.h"
#include "runtime.h"

#pragma GCC visibility push(hidden)

#define BUCKETS 4096

/* A hook's word. A vfork child has its parent's thread pointer, and so borrows the other. */
struct words {
	long own, lent;
	long borrower; /* its process id */
};

struct state {
	struct thread thread;
	struct state *next;
	__u32 keepers_tid;
	bool has_words;
	struct words words;
	/* The thread's CPU clock, as in cpu_sample.h. */
	struct timekeeper keeper;
	struct cpu_sample sample;
} __attribute__((aligned(64)));

_Static_assert(offsetof(struct state, thread.thread_pointer) == STATE_TLS &&
		       offsetof(struct state, thread.key) == STATE_KEY &&
		       offsetof(struct state, thread.slot) == STATE_SLOT,
	       "entry.S knows these offsets");

/* Added to in the runtime context, and never freed: libcs reuse the TLS of ended threads. */
extern struct state *buckets[BUCKETS];

static ALWAYS_INLINE struct state **bucket_of(uintptr_t tls)
{
	return &buckets[hash_of(tls) % BUCKETS];
}

static ALWAYS_INLINE struct state *state_of(uintptr_t tls)
{
	struct state *state = __atomic_load_n(bucket_of(tls), __ATOMIC_ACQUIRE);

	while (state && !likely(state->thread.thread_pointer == tls))
		state = state->next;
	return state;
}

/* These two need a context. The first adds one if need be, and gives NULL if memory is short. */
struct state *state_for(uintptr_t tls);
/* For a task that has just started. */
void threads_give_word(void);

#pragma GCC visibility pop

#endif
