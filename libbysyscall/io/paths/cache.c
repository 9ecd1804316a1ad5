// SPDX-License-Identifier: MIT
/*
 * The answers that have been kept, and the count that decides when to keep one. Credentials are a
 * thread's own, so each thread has its own entries, in one table that any of them may overwrite.
 */
#include <signal.h>
#include <string.h>

#include "core/calls/buffers.h"
#include "core/connect/enrol.h"
#include "core/connect/process.h"
#include "internal.h"
#include "io/signals.h"

#define ENTRIES 4096
#define ENTRIES_IN_CHUNK 32
#define HEATS 4096

/* Learning an answer costs about as much as asking for it this often. */
#define HOT WARM_UP(32)
/* Each answer that did not pay doubles that, up to this many times. */
#define MOST_DOUBLINGS 16
/* A refusal that will pass, such as during a mount, must not keep us away long after that. */
#define MOST_PASSING_DOUBLINGS 8

/* In place of a hash, for a path that we have not read yet. */
#define UNREAD 1

struct entry {
	unsigned int sequence; /* odd while it is written */
	unsigned int hits;
	uint64_t hash;
	struct lookup lookup;
	struct dependencies deps;
	char path[LONGEST_PATH];
	struct answer answer;
} __attribute__((aligned(64)));

/* Races lose a count, and nothing else. */
static struct heat {
	uint16_t tag;
	uint8_t doublings;
	bool was_refused;
	uint32_t count;
} heats[HEATS];

/* They are made as they are needed, since a program may have locked its memory, and never freed. */
static struct entry *entries[ENTRIES], *chunks[ENTRIES / ENTRIES_IN_CHUNK];
static unsigned int entries_made;

static ALWAYS_INLINE uint64_t stir(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * HASH_FACTOR;
	return hash ^ hash >> 32;
}

static ALWAYS_INLINE size_t rest_of_page(const char *path)
{
	return SMALLEST_PAGE - (uintptr_t)path % SMALLEST_PAGE;
}

/* Reads no page that the kernel would refuse. */
static size_t length_of(const char *path)
{
	const size_t in_page = rest_of_page(path);
	size_t length;

	if (!memory_is_readable(path, 1))
		return LONGEST_PATH;
	length = strnlen(path, in_page < LONGEST_PATH ? in_page : LONGEST_PATH);
	if (length < in_page)
		return length;
	return memory_is_readable(path + in_page, 1) ? strnlen(path, LONGEST_PATH) : LONGEST_PATH;
}

static uint64_t hash_of(const struct attempt *attempt)
{
	const struct lookup *lookup = &attempt->lookup;
	uint64_t hash = stir((uintptr_t)&self + attempt->length,
			     (uint64_t)lookup->fd << 32 ^ lookup->flags);
	uint64_t word = (uint64_t)lookup->detail << 3 | lookup->kind;
	size_t at = 0;

	for (; at + sizeof(word) <= attempt->length; at += sizeof(word)) {
		hash = stir(hash, word);
		memcpy(&word, attempt->path + at, sizeof(word));
	}
	hash = stir(hash, word);
	for (word = 0; at < attempt->length; at++)
		word = word << 8 | (uint8_t)attempt->path[at];
	return stir(hash, word) | 1ULL << 63;
}

static ALWAYS_INLINE struct heat *heat_of(uint64_t hash)
{
	return &heats[hash / ENTRIES % HEATS];
}

/* The entry may be half written, but each pointer in it leads to memory that stays readable. */
static ALWAYS_INLINE bool is_unchanged(const struct dependencies *deps)
{
	const __u64 *descriptors = LOAD(deps->descriptor_cells);
	const __u32 *cells = LOAD(deps->cells);
	const struct watch *watch = &deps->descriptor;
	const unsigned int count = LOAD(deps->count);
	const struct slot *slot;
	const uint64_t key = read_begin(&slot);
	__u32 changes = 0;

	if (!cells || slot != deps->slot || key != deps->key)
		return false;
	for (unsigned int i = 0; i < count; i++)
		changes |= table_load(&cells[deps->watched[i].index]) ^ deps->watched[i].value;
	if (descriptors &&
	    (LOAD(descriptors[watch->cell % DESCRIPTOR_CELLS]) != watch->fingerprint ||
	     LOAD(descriptors[CELL_WATCH_GENERATION]) != watch->watch_generation ||
	     table_load(&slot->descriptor_table) != watch->table))
		return false;
	return !changes && read_valid(key, slot, &process.epoch);
}

static bool take_answer(const struct attempt *attempt, struct entry *entry, struct answer *answer)
{
	const unsigned int sequence = __atomic_load_n(&entry->sequence, __ATOMIC_ACQUIRE);

	if (entry->hash != attempt->hash || sequence % 2 || !is_unchanged(&entry->deps) ||
	    memcmp(&entry->lookup, &attempt->lookup, sizeof(entry->lookup)) != 0 ||
	    memcmp(entry->path, attempt->path, attempt->length + 1) != 0)
		return false;
	answer->result = entry->answer.result;
	answer->size = LOAD(entry->answer.size);
	memcpy(answer->bytes, entry->answer.bytes, answer->size);
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return LOAD(entry->sequence) == sequence;
}

static bool give_answer(struct attempt *attempt, struct answer *answer)
{
	if (attempt->lookup.kind == LOOKUP_READLINK && answer->size > attempt->room)
		answer->result = (long)(answer->size = attempt->room);
	if (answer->size > attempt->room || !memory_is_writable(attempt->buffer, answer->size))
		return false;
	if (answer->size)
		memcpy(attempt->buffer, answer->bytes, answer->size);
	attempt->result = answer->result;
	return true;
}

static enum counter counter_for(const struct attempt *attempt)
{
	return attempt->lookup.kind == LOOKUP_ZONE ? COUNTER_ZONE : COUNTER_LOOKUPS;
}

static NOINLINE void check_answer(const struct attempt *attempt, struct entry *entry)
{
	struct answer answer;

	check_begin();
	for (unsigned int tries = 0;
	     !kernel_agrees(attempt, entry->answer) && take_answer(attempt, entry, &answer);
	     tries++)
		check_mismatch(tries, attempt->path);
	check_end();
}

bool paths_answer(struct attempt *attempt)
{
	struct entry *entry;
	struct answer answer;

	attempt->hash = 0;
	counter_see(counter_for(attempt));
	if (!attempt->path || !mode_is_on(MODE_PATHS) || seccomp_refused(NEED_PATHS))
		return false;
	/* Checking the path takes a syscall. Unless we have a slot, a filter might punish that. */
	if (!LOAD(entries_made) || !thread_may(&self, NEED_PATHS, &process.epoch)) {
		attempt->hash = UNREAD;
		return false;
	}
	attempt->length = length_of(attempt->path);
	if (attempt->length == LONGEST_PATH)
		return false;
	attempt->hash = hash_of(attempt);
	entry = __atomic_load_n(&entries[attempt->hash % ENTRIES], __ATOMIC_ACQUIRE);
	if (!entry || !take_answer(attempt, entry, &answer))
		return false;
	if (CHECKED)
		check_answer(attempt, entry);
	if (!give_answer(attempt, &answer))
		return false;
	if (entry->hits < 4 * HOT && ++entry->hits == 4 * HOT)
		STORE(heat_of(attempt->hash)->doublings, 0);
	counter_add(counter_for(attempt), 1);
	return true;
}

/* A race wastes an entry. */
static struct entry *entry_for(uint64_t hash)
{
	struct entry *entry = __atomic_load_n(&entries[hash % ENTRIES], __ATOMIC_ACQUIRE);
	unsigned int number = LOAD(entries_made);

	if (entry || number >= ENTRIES)
		return entry;
	entry = memory_reserve(&chunks[number / ENTRIES_IN_CHUNK],
			       ENTRIES_IN_CHUNK * sizeof(*entry));
	if (!entry || !__atomic_compare_exchange_n(&entries_made, &number, number + 1, false,
						   __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		return NULL;
	entry += number % ENTRIES_IN_CHUNK;
	__atomic_store_n(&entries[hash % ENTRIES], entry, __ATOMIC_RELEASE);
	return entry;
}

static void keep(const struct attempt *attempt, const struct dependencies *deps,
		 const struct answer *answer)
{
	struct entry *entry = entry_for(attempt->hash);
	unsigned int sequence;

	if (!entry)
		return;
	sequence = LOAD(entry->sequence) & ~1U;
	if (!__atomic_compare_exchange_n(&entry->sequence, &sequence, sequence + 1, false,
					 __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
		return;
	entry->hits = 0;
	entry->hash = attempt->hash;
	entry->lookup = attempt->lookup;
	entry->deps = *deps;
	entry->answer = *answer;
	memcpy(entry->path, attempt->path, attempt->length + 1);
	__atomic_store_n(&entry->sequence, sequence + 2, __ATOMIC_RELEASE);
}

/* A handler must not jump away while we hold descriptors, or an entry. */
static NOINLINE struct obstacle learn_and_keep(struct attempt attempt)
{
	const enum reason refusal = enrol_for(NEED_PATHS)
					    ?: own_calls_begin() ? REASON_NONE
								 : REASON_BUSY;
	struct obstacle obstacle = { reason_text(refusal), false };
	struct dependencies deps = { .count = 0 };
	struct answer answer = { .size = 0 };
	char path[LONGEST_PATH];
	struct deferral deferral;

	if (refusal)
		return obstacle;
	deferral_begin(&deferral);
	/* The answer may have overwritten the path, as in readlink(name, name, size). */
	attempt.path = memcpy(path, attempt.path, attempt.length);
	path[attempt.length] = '\0';
	obstacle = learn(&attempt, &deps, &answer);
	/* A handler that jumps out of tzset() would leave libc's lock taken natively too. */
	if (!obstacle.reason && attempt.lookup.kind == LOOKUP_ZONE)
		NEXT(tzset)();
	if (!obstacle.reason)
		keep(&attempt, &deps, &answer);
	deferral_end(&deferral);
	own_calls_end();
	return obstacle;
}

static bool is_worth_keeping(int kind, long result)
{
	return result == -ENOENT || result == -ENOTDIR || (result >= 0 && kind != LOOKUP_OPEN) ||
	       (result == -EINVAL && kind == LOOKUP_READLINK);
}

/* The kernel has read the path, but a link's text may have overwritten its end. */
static bool hash_afterwards(struct attempt *attempt, long result)
{
	const size_t in_page = rest_of_page(attempt->path);
	const size_t most = result > 0 && in_page < LONGEST_PATH ? in_page : LONGEST_PATH;

	attempt->length = strnlen(attempt->path, most);
	if (attempt->length == most)
		return false;
	attempt->hash = hash_of(attempt);
	return true;
}

static void warm_up(const struct attempt *attempt)
{
	static const char too_cold[] = "no call was repeated often enough" MORE_LOAD;
	const enum counter counter = counter_for(attempt);
	/* An observer forgets the old reasons, and must not wait for the next try to get one. */
	const bool lacks_reason =
		is_counting() && (LOAD(fallback_reasons[counter]) ?: too_cold) == too_cold;
	const uint16_t tag = (uint16_t)(attempt->hash >> 40);
	struct heat *slot = heat_of(attempt->hash), heat = *slot;
	struct obstacle obstacle;
	int saved_errno;

	if (heat.tag != tag)
		heat = (struct heat){ .tag = tag };
	if (++heat.count < (uint32_t)HOT << heat.doublings && !(lacks_reason && heat.was_refused)) {
		*slot = heat;
		if (lacks_reason)
			STORE(fallback_reasons[counter], too_cold);
		return;
	}
	saved_errno = errno;
	obstacle = learn_and_keep(*attempt);
	errno = saved_errno;
	if (obstacle.reason)
		STORE(fallback_reasons[counter], obstacle.reason);
	if (obstacle.is_lasting)
		heat.doublings += 4;
	else if (!obstacle.reason || heat.doublings < MOST_PASSING_DOUBLINGS)
		heat.doublings++;
	*slot = (struct heat){ tag,
			       heat.doublings < MOST_DOUBLINGS ? heat.doublings : MOST_DOUBLINGS,
			       obstacle.reason, 0 };
}

void paths_note(struct attempt *attempt, long result)
{
	if (attempt->hash && is_worth_keeping(attempt->lookup.kind, result) &&
	    (attempt->hash != UNREAD || hash_afterwards(attempt, result)))
		warm_up(attempt);
}
