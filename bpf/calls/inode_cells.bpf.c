// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * A change ends the watches of its cell, and so they are forgotten. Each watch thus costs whoever
 * changes a file one visit to a few tables, at most, however long ago its table was in use.
 */
#include "inode_cells.bpf.h"

#include "table/tenants.bpf.h"

/* A cell's lowest bit says that its table has watched it. Others' changes stay unpublished. */
#define WATCHED 1
#define STEP 2

/* For each cell: a bit for the tables that watch it, by number modulo 32, and a count of watches.
 */
#define TABLE_SETS 32
#define HAS_HAD_LEASE (1ULL << TABLE_SETS)
#define ONE_WATCH (HAS_HAD_LEASE << 1)
static __u64 watchers[INODE_CELLS];

static __u32 *cell_at(__u32 table, __u32 cell)
{
	__u32(*found)[INODE_CELLS] = chunk_of(table, CHUNK_OF_PART(inodes));

	return found ? element(*found, cell) : NULL;
}

struct sweep {
	__u32 index, table, sets;
};

static long advance_next(__u32 step, struct sweep *sweep)
{
	__u32 *cell;

	if (!(sweep->sets & 1) || sweep->table > READ_ONCE(last_table)) {
		sweep->sets >>= 1;
		sweep->table = sweep->table % TABLE_SETS + 1;
		return !sweep->sets;
	}
	cell = cell_at(sweep->table, sweep->index);
	if (cell && (READ_ONCE(*cell) & WATCHED))
		ordered_add(cell, STEP);
	sweep->table += TABLE_SETS;
	return 0;
}

/*
 * The watches are forgotten last, so that a second change cannot return before they have ended, and
 * only if none has been added. Global, so that the verifier walks it once.
 */
__noinline int cell_end_watches(__u32 index, __u64 seen)
{
	bpf_loop(MAX_TABLES + TABLE_SETS, advance_next, &(struct sweep){ index, 0, seen }, 0);
	__sync_val_compare_and_swap(element(watchers, index), seen, seen & -HAS_HAD_LEASE);
	return 0;
}

__hidden int cell_advance(__u32 index)
{
	const __u64 seen = READ_ONCE(*element(watchers, index));

	return (__u32)seen ? cell_end_watches(index, seen) : 0;
}

__hidden int cell_advance_ordered(__u32 index)
{
	ordered_add(element(watchers, index), 0);
	return cell_advance(index);
}

/* The cell, the count, and then the bit. Whoever clears the bit has then advanced this value. */
__hidden bool cell_watch(struct watched_cell *watched, __u32 table, __u32 index)
{
	__u32 *cell = cell_at(table, index);
	__u64 before;

	if (!cell)
		return false;
	watched->index = index;
	watched->value = __sync_fetch_and_or(cell, WATCHED) | WATCHED;
	ordered_add(element(watchers, index), ONE_WATCH);
	before = __sync_fetch_and_or(element(watchers, index), 1ULL << table % TABLE_SETS);
	barrier_var(before);
	return true;
}

__hidden int cell_note_lease(__u32 index)
{
	__sync_fetch_and_or(element(watchers, index), HAS_HAD_LEASE);
	return cell_advance_ordered(index);
}

__hidden bool cell_has_had_lease(__u32 index)
{
	return READ_ONCE(*element(watchers, index)) & HAS_HAD_LEASE;
}
