// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * Which slots are free. The lowest goes first, so that those in use stay in few chunks. A bitmap,
 * because older kernels keep stack maps from syscall programs.
 */
#include "internal.h"

#define WORD_BITS 64
#define WORDS (MAX_SLOTS / WORD_BITS)

static __u64 taken[WORDS];

static __u64 *word_at(__u32 position)
{
	barrier_var(position); /* or the compiler drops the mask that the verifier needs */
	return &taken[position % WORDS];
}

static __u32 words_in_use(void)
{
	return (settings.slots + WORD_BITS - 1) / WORD_BITS;
}

/* Without a branch, for the verifier's sake: the count of the ones below it. */
static __u32 position_of(__u64 bit)
{
	return __builtin_popcountll(bit - 1);
}

struct search {
	__u32 position;
	__u32 found;
};

/* Stays on a word when it loses a race for one of its bits. */
static long try_word(__u32 unused, struct search *search)
{
	__u64 *word = word_at(search->position);
	__u64 seen = READ_ONCE(*word), lowest_free = ~seen & (seen + 1);

	if (!lowest_free)
		return ++search->position >= words_in_use();
	if (__sync_fetch_and_or(word, lowest_free) & lowest_free)
		return 0;
	search->found = search->position * WORD_BITS + position_of(lowest_free);
	return 1;
}

__hidden int index_return(__u32 index)
{
	__sync_fetch_and_and(word_at(index / WORD_BITS), ~(1ULL << index % WORD_BITS));
	return 0;
}

__hidden bool index_take(__u32 *index)
{
	struct search search = { .found = MAX_SLOTS };

	bpf_loop(2 * WORDS, try_word, &search, 0);
	*index = search.found;
	if (search.found >= settings.slots && search.found != MAX_SLOTS)
		index_return(search.found);
	return search.found < settings.slots;
}

static long note_if_used(__u32 position, __u32 *limit)
{
	if (READ_ONCE(*word_at(position)))
		*limit = (position + 1) * WORD_BITS;
	return 0;
}

/* No index from here up is taken. */
__hidden __u32 index_limit(void)
{
	__u32 limit = 0;

	bpf_loop(words_in_use(), note_if_used, &limit, 0);
	return limit;
}
