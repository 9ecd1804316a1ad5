// SPDX-License-Identifier: MIT OR GPL-2.0
/* A descriptor of a map lets its holder read all of it, so each table is a map of its own. */
#include "tables.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, TABLE_FLAGS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(union chunk));
} table SEC(".maps");

/* The command sizes and fills this. Entry 0 stays empty. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__type(key, __u32);
	__type(value, __u32);
} tenant_tables SEC(".maps");

/* Those of earlier daemons that confined clients still map. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, MAX_FORMER_TABLES);
	__type(key, __u32);
	__type(value, __u32);
} former_tables SEC(".maps");

__hidden union chunk *chunk_of(__u32 number, __u32 index)
{
	void *map;

	if (number == HOST_TABLE)
		return bpf_map_lookup_elem(&table, &index);
	map = bpf_map_lookup_elem(&tenant_tables, &number);
	return map ? bpf_map_lookup_elem(map, &index) : NULL;
}

__hidden union chunk *former_chunk_of(__u32 number, __u32 index)
{
	void *map = bpf_map_lookup_elem(&former_tables, &number);

	return map ? bpf_map_lookup_elem(map, &index) : NULL;
}

/* Each barrier keeps the compiler from dropping a mask that the verifier needs. */

__hidden __u32 *exit_counter(__u32 number, __u32 tgid)
{
	union chunk *found = chunk_of(number, CHUNK_EXITS);

	barrier_var(tgid);
	return found ? &found->counters[tgid % EXIT_COUNTERS] : NULL;
}

__hidden struct activity *activity_of(__u32 number, __u32 tgid)
{
	union chunk *found = chunk_of(number, CHUNK_ACTIVITY);

	barrier_var(tgid);
	return found ? &found->activities[tgid % CHUNK_ACTIVITIES] : NULL;
}

__hidden __u64 *descriptor_cell(__u32 number, __u32 index)
{
	union chunk *found = chunk_of(number, CHUNK_DESCRIPTORS);

	barrier_var(index);
	return found ? &found->cells[index % CHUNK_CELLS] : NULL;
}

static bool has_only_pins(const void *handle, __u32 pins)
{
	const struct bpf_map *map = (const void *)address_of(handle);

	return map && BPF_CORE_READ(map, usercnt.counter) <= pins;
}

__hidden bool table_is_unused(__u32 number)
{
	/* The host's is pinned for the broker, and for the clients that need none. */
	return number == HOST_TABLE
		       ? has_only_pins(&table, 2)
		       : has_only_pins(bpf_map_lookup_elem(&tenant_tables, &number), 1);
}

__hidden bool former_is_unused(__u32 number)
{
	return has_only_pins(bpf_map_lookup_elem(&former_tables, &number), 1);
}

static long wipe_chunk(__u32 index, const __u32 *number)
{
	union chunk *chunk = chunk_of(*number, index);

	/* A read that fails fills its buffer with zeroes. */
	if (chunk)
		bpf_probe_read_kernel(chunk, sizeof(*chunk), NULL);
	return 0;
}

__hidden int table_wipe(__u32 number)
{
	return bpf_loop(TENANT_CHUNKS + 1, wipe_chunk, &number, 0) < 0;
}
