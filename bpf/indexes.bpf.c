// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * Which slots are free. The lowest free index is taken first, so that the slots in use stay in few
 * chunks. This is a bitmap because older kernels do not let syscall programs use stack maps.
 */
#include "indexes.bpf.h"

#include "layout.h"
#include "settings.bpf.h"

#define WORD_BITS 64
#define ATTEMPTS_PER_WORD 4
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

/* Counts the ones below the bit. That takes no branch, which spares the verifier. */
static __u32 position_of(__u64 bit)
{
	return __builtin_popcountll(bit - 1);
}

/* Takes a free bit of one word. If other CPUs keep taking it first, tries the next word. */
static long try_word(__u32 position, __u32 *found)
{
	__u64 *word = word_at(position), seen = READ_ONCE(*word);

	for (int attempt = 0; attempt < ATTEMPTS_PER_WORD && ~seen; attempt++) {
		__u64 lowest_free = ~seen & (seen + 1);

		seen = __sync_fetch_and_or(word, lowest_free);
		if (!(seen & lowest_free)) {
			*found = position * WORD_BITS + position_of(lowest_free);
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

__hidden bool index_take(__u32 *index)
{
	__u32 found = MAX_SLOTS;

	bpf_loop(words_in_use(), try_word, &found, 0);
	*index = found;
	if (found >= settings.slots && found != MAX_SLOTS)
		index_return(found);
	return found < settings.slots;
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
