// SPDX-License-Identifier: MIT
/*
 * The mapped chunks of the daemon's table. Mapping it whole would cost every process, and every
 * fork, a thousand page table entries.
 *
 * Readers take no lock and may hold any old pointer, so an address that has been a chunk stays
 * readable for good.
 */
#include <sys/mman.h>

#include "brokered.h"
#include "process.h"
#include "sys.h"
#include "table.h"

/* The lowest free slot is taken first, so these hold all of them on most machines. */
#define USUAL_SLOT_CHUNKS 4

static uint64_t instance;
static const union chunk *chunks[MAX_CHUNKS + 1]; /* the last may be that of the paths group */
static bool is_brokered;

/* Zeroes read as a miss, and let the kernel free a stopped daemon's table. */
static void blank_chunks(void)
{
	/* Slots go first: a reader of a blanked counter must find its slot blank as well. */
	for (int i = MAX_CHUNKS; i >= 0; i--) {
		const union chunk *chunk = chunks[i];

		if (!chunk)
			continue;
		STORE(chunks[i], NULL);
		sys(SYS_mmap, chunk, CHUNK_SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
		    -1, 0);
	}
}

static long map_range(long fd, unsigned long first, unsigned long count)
{
	long address;

	if (chunks[first])
		return 0;
	address = sys(SYS_mmap, NULL, count * CHUNK_SIZE, PROT_READ, MAP_SHARED, fd,
		      first * CHUNK_SIZE);
	if (sys_failed(address))
		return address;
	for (unsigned long i = 0; i < count; i++)
		STORE(chunks[first + i], (const union chunk *)address + i);
	return 0;
}

static enum reason open_table(struct broker_call *broker, uint64_t wanted_instance, long *fd)
{
	if (broker)
		return broker_fetch_table(broker, wanted_instance, fd);
	*fd = pin_open(PUBLIC_TABLE);
	return *fd < 0 ? pin_failure(*fd) : REASON_NONE;
}

/*
 * The table may be that of a later start than the reply. Its generations are then greater, so the
 * thread misses, and enrols again.
 */
static enum reason map_chunks(uint64_t wanted_instance, unsigned int slot_chunk,
			      struct broker_call *broker)
{
	enum reason failure;
	long fd, error;

	if (wanted_instance < instance)
		return REASON_NO_DAEMON;
	/* The old table stays until then, since it may hold the process's mark. */
	failure = open_table(broker, wanted_instance, &fd);
	if (failure)
		return failure;
	if (wanted_instance > instance) {
		blank_chunks();
		/* Pairs with the acquire in find(). */
		__atomic_store_n(&instance, wanted_instance, __ATOMIC_RELEASE);
	}
	STORE(is_brokered, broker != NULL);
	/* The counters and the first slots in one call, since most clients need no more. */
	error = map_range(fd, 0, CHUNK_FIRST_SLOTS + 1);
	if (!error)
		error = map_range(fd, slot_chunk, 1);
	sys(SYS_close, fd);
	return error ? pin_failure(error) : REASON_NONE;
}

static bool find(const struct enrolment *reply, unsigned int slot_chunk, struct thread *into)
{
	const union chunk *slots, *shared;

	if (__atomic_load_n(&instance, __ATOMIC_ACQUIRE) != reply->instance)
		return false;
	slots = __atomic_load_n(&chunks[slot_chunk], __ATOMIC_ACQUIRE);
	shared = LOAD(chunks[0]); /* the first of one range */
	if (!slots || !shared)
		return false;
	into->slot = &slots->slots[reply->slot % CHUNK_SLOTS];
	into->cells = shared[CHUNK_DESCRIPTORS].cells;
	into->activity = &shared[CHUNK_ACTIVITY].activities[reply->own_activity % CHUNK_ACTIVITIES];
	into->parent_counter =
		&shared[CHUNK_EXITS].counters[reply->parent_counter % CHUNK_COUNTERS];
	return true;
}

enum reason table_attach(const struct enrolment *reply, struct broker_call *broker,
			 struct thread *into)
{
	unsigned int slot_chunk = CHUNK_FIRST_SLOTS + reply->slot % MAX_SLOTS / CHUNK_SLOTS;
	enum reason failure;

	if (find(reply, slot_chunk, into))
		return REASON_NONE;
	if (!process_trylock())
		return REASON_BUSY;
	failure = map_chunks(reply->instance, slot_chunk, broker);
	if (!failure)
		find(reply, slot_chunk, into);
	process_unlock();
	return failure;
}

/* The table may have fewer. */
void table_attach_more(void)
{
	if (!process_trylock())
		return;
	for (unsigned int i = 1; i < USUAL_SLOT_CHUNKS; i++)
		if (!chunks[CHUNK_FIRST_SLOTS + i] &&
		    map_chunks(instance, CHUNK_FIRST_SLOTS + i, NULL))
			break;
	process_unlock();
}

bool table_is_brokered(void)
{
	return LOAD(is_brokered);
}

const union chunk *table_start(void)
{
	return LOAD(chunks[0]);
}

const union chunk *table_chunk(uint64_t wanted_instance, unsigned int index)
{
	const union chunk *chunk;

	if (index > MAX_CHUNKS || __atomic_load_n(&instance, __ATOMIC_ACQUIRE) != wanted_instance)
		return NULL;
	if (!LOAD(chunks[index]) && process_trylock()) {
		struct broker_call broker = NEW_BROKER_CALL;

		map_chunks(wanted_instance, index, is_brokered ? &broker : NULL);
		broker_hang_up(&broker);
		process_unlock();
	}
	chunk = __atomic_load_n(&chunks[index], __ATOMIC_ACQUIRE);
	return LOAD(instance) == wanted_instance ? chunk : NULL;
}
