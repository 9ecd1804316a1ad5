// SPDX-License-Identifier: MIT OR GPL-2.0
/* A descriptor of a map lets its holder read all of it, so each table is a map of its own. */
#include "tables.bpf.h"

/* The command makes the tables, and each outlives the daemon for as long as anybody maps it. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, MAX_TABLES);
	__type(key, __u32);
	__type(value, __u32);
} tables SEC(".maps");

static __u32 is_retiring, is_retired;

__hidden void *chunk_of(__u32 table, __u32 index)
{
	void *map = READ_ONCE(is_retired) ? NULL : bpf_map_lookup_elem(&tables, &table);

	return map ? bpf_map_lookup_elem(map, &index) : NULL;
}

__hidden __u32 *exit_counter(__u32 table, __u32 tgid)
{
	struct process_counters *found = chunk_of(table, CHUNK_OF_PART(processes));

	return found ? element(found->exits, tgid) : NULL;
}

__hidden struct activity *activity_of(__u32 table, __u32 tgid)
{
	struct process_counters *found = chunk_of(table, CHUNK_OF_PART(processes));

	return found ? element(found->activities, tgid) : NULL;
}

__hidden __u64 *descriptor_cell(__u32 table, __u32 index)
{
	__u64(*found)[DESCRIPTOR_CELLS] = chunk_of(table, CHUNK_OF_PART(descriptors));

	return found ? element(*found, index) : NULL;
}

__hidden struct slot *slot_at(__u32 table, __u32 index)
{
	struct slot(*found)[CHUNK_SLOTS] =
		chunk_of(table, CHUNK_OF_PART(slots) + index / CHUNK_SLOTS);

	return found ? element(*found, index) : NULL;
}

static __always_inline const struct bpf_map *map_of(__u32 table)
{
	return (const void *)address_of(bpf_map_lookup_elem(&tables, &table));
}

__hidden bool table_is_unused(__u32 table)
{
	const struct bpf_map *map = map_of(table);

	return BPF_CORE_READ(map, usercnt.counter) == 1;
}

__hidden __u32 table_capacity(__u32 table)
{
	const struct bpf_map *map = map_of(table);

	return (BPF_CORE_READ(map, max_entries) - CHUNK_OF_PART(slots)) * CHUNK_SLOTS;
}

struct reset {
	__u32 table, first;
	__u64 taken;
};

static long reset_slot(__u32 bit, const struct reset *reset)
{
	struct slot *slot = reset->taken >> bit & 1 ? slot_at(reset->table, reset->first + bit) : 0;

	if (slot)
		slot_clear(slot);
	return 0;
}

/* There are as many words of taken slots as activities and fork groups, so one loop does all. */
static long reset_word(__u32 word, struct reset *reset)
{
	struct table_header *header = header_of(reset->table);
	struct activity *activity = activity_of(reset->table, word);

	if (!header || !activity)
		return 1;
	activity->child_waiters = *element(header->filtered, word) = 0;
	reset->first = word * 64;
	reset->taken = READ_ONCE(*element(header->taken_slots, word));
	if (reset->taken)
		bpf_loop(64, reset_slot, reset, 0);
	WRITE_ONCE(*element(header->taken_slots, word), 0);
	return 0;
}

_Static_assert(MAX_SLOTS / 64 == ACTIVITIES && FORK_GROUPS == ACTIVITIES, "see reset_word()");

/* Global, so that the verifier walks it once. */
__noinline int table_reset(__u32 table)
{
	__u64 *watch_generation = descriptor_cell(table, CELL_WATCH_GENERATION);
	struct table_header *header = header_of(table);

	if (!header || !watch_generation)
		return 0;
	/* A barrier. Either an enrolment sees the state, or we see its slot. */
	ordered_exchange(&header->state, TABLE_CLOSED);
	/* No count changes while the time is zero. */
	ordered_exchange(&header->reset_time, 0);
	bpf_loop(ACTIVITIES, reset_word, &(struct reset){ .table = table }, 0);
	ordered_increment(watch_generation);
	header->unseen = 0;
	ordered_exchange(&header->reset_time, bpf_ktime_get_boot_ns());
	return 0;
}

static long wipe_chunk(__u32 index, const __u32 *table)
{
	char *chunk = chunk_of(*table, index);

	/* A read that fails fills its buffer with zeroes. The state stays, as it is the lock. */
	if (chunk && index)
		bpf_probe_read_kernel(chunk, CHUNK_SIZE, NULL);
	else if (chunk)
		bpf_probe_read_kernel(chunk + sizeof(__u32), CHUNK_SIZE - sizeof(__u32), NULL);
	return !chunk;
}

__hidden int table_wipe(__u32 table)
{
	return bpf_loop(MAX_SLOTS, wipe_chunk, &table, 0) < 0;
}

__hidden int table_open(__u32 table)
{
	struct table_header *header = header_of(table);

	if (!header)
		return 0;
	header->groups = settings.groups | GROUP_RANDOM;
	header->password = table == HOST_TABLE ? settings.password : 0;
	/* A barrier. Either we see that the daemon is going, or it closes the table after us. */
	ordered_exchange(&header->state, TABLE_OPEN);
	if (READ_ONCE(is_retiring))
		WRITE_ONCE(header->state, TABLE_CLOSED);
	return 0;
}

static long close_table(__u32 table, void *unused)
{
	struct table_header *header = header_of(table);

	table_reset(table);
	if (!header)
		return 0;
	/* From here on, no hook will tell an enrolment that is under way of a filter. */
	ordered_increment(&header->filter_epoch);
	if (table_is_unused(table))
		header->state = TABLE_UNUSED;
	return 0;
}

__hidden int tables_retire(void)
{
	ordered_exchange(&is_retiring, true);
	bpf_loop(MAX_TABLES, close_table, NULL, 0);
	WRITE_ONCE(is_retired, true);
	return 0;
}
