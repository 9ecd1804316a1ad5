// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * Which slots are free. The lowest free index is taken first, so that the slots in use stay in few
 * chunks. This is a bitmap because older kernels do not let syscall programs use stack maps.
 */
#include "indexes.bpf.h"

#define ATTEMPTS_PER_WORD 4
#define WORDS ((MAX_SLOTS + MAX_TABLES * TENANT_SLOTS) / WORD_BITS)
#define NOT_FOUND (~0U)

static __u64 taken[WORDS];

static __u64 *word_at(__u32 position)
{
	barrier_var(position); /* or the compiler drops the mask that the verifier needs */
	return &taken[position % WORDS];
}

struct search {
	__u32 first_word, found;
};

/* Counts the ones below the bit. That takes no branch, which spares the verifier. */
static __u32 position_of(__u64 bit)
{
	return __builtin_popcountll(bit - 1);
}

/* Takes a free bit of one word. If other CPUs keep taking it first, tries the next word. */
static long try_word(__u32 offset, struct search *search)
{
	const __u32 position = search->first_word + offset;
	__u64 *word = word_at(position), seen = READ_ONCE(*word);

	for (int attempt = 0; attempt < ATTEMPTS_PER_WORD && ~seen; attempt++) {
		__u64 lowest_free = ~seen & (seen + 1);

		seen = __sync_fetch_and_or(word, lowest_free);
		if (!(seen & lowest_free)) {
			search->found = position * WORD_BITS + position_of(lowest_free);
			return 1;
		}
	}
	return 0;
}

__hidden int index_return(__u32 index)
{
	__sync_fetch_and_and(word_at(index / WORD_BITS), ~(1ULL << index % WORD_BITS));
	return 0;
}

__hidden bool index_take(__u32 table, __u32 *index)
{
	struct search search = { first_index(table) / WORD_BITS, NOT_FOUND };
	const __u32 count = index_count(table), end = first_index(table) + count;

	bpf_loop((count + WORD_BITS - 1) / WORD_BITS, try_word, &search, 0);
	*index = search.found;
	if (search.found >= end && search.found != NOT_FOUND)
		index_return(search.found);
	return search.found < end;
}

__hidden bool index_word_is_used(__u32 first)
{
	return READ_ONCE(*word_at(first / WORD_BITS));
}
