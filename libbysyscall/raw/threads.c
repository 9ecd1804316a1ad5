// SPDX-License-Identifier: MIT
#include "threads.h"

#define MOST_STATES 262144
#define STATES_AT_ONCE 64

struct state *buckets[BUCKETS];

/* The first thread's pointer changes as its libc starts, so it has the words that no other has. */
static struct words first_words;

static struct state *add_state(uintptr_t tls)
{
	static struct state *spare;
	static size_t count;
	struct state *state;

	if (count % STATES_AT_ONCE == 0)
		spare = count < MOST_STATES ? map_memory(STATES_AT_ONCE * sizeof(*spare)) : NULL;
	if (!spare)
		return NULL;
	state = &spare[count++ % STATES_AT_ONCE];
	*state = (struct state){ .thread = NEW_THREAD, .next = *bucket_of(tls) };
	state->thread.thread_pointer = tls;
	__atomic_store_n(bucket_of(tls), state, __ATOMIC_RELEASE);
	return state;
}

struct state *state_for(uintptr_t tls)
{
	return state_of(tls) ?: add_state(tls);
}

static ALWAYS_INLINE struct words *words_of(uintptr_t tls)
{
	struct state *state = state_of(tls);

	return state && state->has_words ? &state->words : &first_words;
}

void threads_give_word(void)
{
	const long pid = sys(SYS_getpid);
	struct state *state = sys(SYS_gettid) == pid ? NULL : state_for(program_tls);

	if (state)
		state->has_words = true;
	if (state || context_is_ours()) {
		*words_of(program_tls) = (struct words){ 0 };
	} else {
		words_of(program_tls)->lent = 0;
		words_of(program_tls)->borrower = pid;
	}
}

long *bysyscall_thread_word(void)
{
	const uintptr_t tls = current_tls();
	struct words *words = words_of(tls == hook_context.tls ? program_tls : tls);

	if (likely(!words->borrower))
		return &words->own;
	if (sys(SYS_getpid) == words->borrower)
		return &words->lent;
	words->borrower = 0;
	return &words->own;
}
