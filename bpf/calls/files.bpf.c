// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * A client that has mapped a file asks us to watch the descriptor. We put a fingerprint of the
 * descriptor and the file in a cell of the table, and clear the cell when the descriptor no longer
 * names that file. Cells are shared by hash, and a collision costs a miss.
 */
#include "files.bpf.h"

#include "fanotify.bpf.h"
#include "table/slots.bpf.h"
#include "table/tenants.bpf.h"

#define TABLE_BUCKETS 16384
#define RING_TABLES 1024

/* One more than the highest descriptor ever watched, by a hash of the descriptor table. */
static __u32 limits[TABLE_BUCKETS];

/* Mixed into each hash, so that clients learn no kernel address. Zero until the first watch. */
static __u64 secret;

/*
 * The descriptor tables in which io_uring has been asked to open or close something. It may do so
 * at any later moment, outside any syscall, and only fentry would see that. The value says whether
 * their cells have been cleared.
 */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, RING_TABLES);
	__type(key, __u64);
	__type(value, __u32);
} ring_tables SEC(".maps");

static __u32 ring_table_count; /* it never falls */

static __u32 *ring_table_of(const struct task_struct *task)
{
	if (!READ_ONCE(ring_table_count))
		return NULL;
	return bpf_map_lookup_elem(&ring_tables, &(__u64){ (__u64)BPF_CORE_READ(task, files) });
}

static enum descriptor_obstacle obstacle_of(const struct task_struct *task, const struct file *file)
{
	if (!(BPF_CORE_READ(file, f_mode) & FMODE_READ))
		return DESCRIPTOR_IS_UNREADABLE;
	if (BPF_CORE_READ(file, f_flags) & settings.o_direct)
		return DESCRIPTOR_IS_DIRECT;
	if (fanotify_may_deny(file))
		return DESCRIPTOR_HAS_LISTENER;
	return ring_table_of(task) ? DESCRIPTOR_IS_IN_RINGS_REACH : DESCRIPTOR_IS_FINE;
}

static __u64 table_hash(const struct task_struct *task)
{
	return mix(mix((__u64)BPF_CORE_READ(task, files) + secret) ^ secret);
}

/* The descriptors of one table get consecutive cells, so they never collide with each other. */
static __u32 cell_index(__u64 table, __u32 fd)
{
	return 1 + ((__u32)(table >> 40) + fd) % (DESCRIPTOR_CELLS - 1);
}

/*
 * Returns zero if a mapping must not stand in for reads of the descriptor. The client's mapping
 * holds the inode, so no other inode can get its address. The paths mode holds nothing, and its
 * answers also depend on the mount.
 */
static __u64 fingerprint(const struct task_struct *task, __u64 table, __u32 fd)
{
	const struct file *file = file_at(task, fd);
	__u64 hash;

	if (obstacle_of(task, file))
		return 0;
	hash = mix((__u64)BPF_CORE_READ(file, f_inode) ^ secret);
	if (settings.groups & GROUP_PATHS)
		hash = mix(hash + (__u64)BPF_CORE_READ(file, f_path.mnt)) +
		       mix(BPF_CORE_READ(file, f_inode, i_ino) ^ secret);
	return mix(hash + table + fd) | 1;
}

/* A descriptor table, and the daemon's table that has its cells. */
struct watched {
	__u64 descriptors;
	__u32 table;
};

static long check_cell(__u32 fd, const struct watched *watched)
{
	__u64 *cell = descriptor_cell(watched->table, cell_index(watched->descriptors, fd));
	__u64 seen = cell ? READ_ONCE(*cell) : 0;

	if (seen && seen != fingerprint(bpf_get_current_task_btf(), watched->descriptors, fd))
		__sync_lock_test_and_set(cell, 0);
	return 0;
}

static __always_inline void check_cells(struct watched *watched, __u64 fd, __u32 limit)
{
	if (fd == EVERY_DESCRIPTOR)
		bpf_loop(limit, check_cell, watched, 0);
	else
		check_cell(fd, watched);
}

/* Global, so that the verifier walks it once. */
__noinline int files_check_watched(__u64 descriptors, __u64 fd, __u32 limit)
{
	struct watched watched = { descriptors, HOST_TABLE };
	struct place place;

	check_cells(&watched, fd, limit);
	if (!tenant_place(bpf_get_current_task_btf(), &place))
		return 0;
	watched.table = place.table;
	check_cells(&watched, fd, limit);
	return 0;
}

/* Checks one descriptor of the current task, or EVERY_DESCRIPTOR. */
__hidden int files_check(__u64 fd)
{
	__u64 table;
	__u32 limit;

	if (!READ_ONCE(secret))
		return 0;
	table = table_hash(bpf_get_current_task_btf());
	limit = READ_ONCE(*element(limits, table >> 32));
	if (fd < limit || (fd == EVERY_DESCRIPTOR && limit))
		files_check_watched(table, fd, limit);
	return 0;
}

/* Pairs with files_watch(): its check sees the entry, or ours sees its cell. */
__hidden int files_note_ring(void)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	const __u64 key = (__u64)BPF_CORE_READ(task, files);
	const __u32 *is_cleared = ring_table_of(task);

	if (is_cleared && *is_cleared)
		return 0;
	bpf_map_update_elem(&ring_tables, &key, &(__u32){ false }, BPF_NOEXIST);
	ordered_increment(&ring_table_count);
	files_check(EVERY_DESCRIPTOR);
	return (int)bpf_map_update_elem(&ring_tables, &key, &(__u32){ true }, BPF_ANY);
}

__hidden int files_forget_ring(const struct task_struct *task)
{
	if (ring_table_of(task))
		bpf_map_delete_elem(&ring_tables, &(__u64){ (__u64)BPF_CORE_READ(task, files) });
	return 0;
}

static long end_watches(__u32 table, void *unused)
{
	__u64 *watch_generation = descriptor_cell(table, CELL_WATCH_GENERATION);

	if (watch_generation)
		ordered_increment(watch_generation);
	return 0;
}

/* Every client must ask for its watches again before it next reads a mapping. */
__hidden int files_end_all_watches(void)
{
	/* The first is a barrier, so a tenant that we miss has yet to make its watch. */
	end_watches(HOST_TABLE, NULL);
	if (READ_ONCE(secret) && READ_ONCE(last_table))
		bpf_loop(READ_ONCE(last_table) + 1, end_watches, NULL, 0);
	return 0;
}

/* Some file may have come under a fanotify mark. Pairs with the barrier in files_watch(). */
__hidden int files_marks_changed(void)
{
	return fanotify_checks_each_read() ? files_end_all_watches() : 0;
}

/* Stops the current thread from reading any mapping until it next asks for a watch. */
__hidden int files_disable_thread(void)
{
	struct slot *slot = READ_ONCE(secret) ? slot_of(bpf_get_current_task_btf()) : NULL;

	if (slot)
		slot->descriptor_table = 0;
	return 0;
}

/* It sets the cell first and checks it afterwards, so that check or the hook sees any close. */
__hidden int files_watch(struct slot *slot, __u32 number, __u32 fd, struct watch *watch)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	__u32 *limit;
	__u64 table, *cell, *watch_generation;

	if (!READ_ONCE(secret))
		__sync_val_compare_and_swap(
			&secret, 0, (__u64)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32() | 1);
	table = table_hash(task);
	limit = element(limits, table >> 32);
	watch->cell = cell_index(table, fd);
	cell = descriptor_cell(number, watch->cell);
	watch_generation = descriptor_cell(number, CELL_WATCH_GENERATION);
	watch->obstacle = fd >= WATCHABLE_DESCRIPTORS ? DESCRIPTOR_IS_TOO_HIGH
			  : blocks_faults(task)	      ? DESCRIPTOR_THREAD_BLOCKS_FAULTS
						      : obstacle_of(task, file_at(task, fd));
	if (!cell || !watch_generation || watch->obstacle)
		return 0;

	/* Or-ing is a maximum that needs no loop, and overshoots by less than double. */
	if (READ_ONCE(*limit) <= fd)
		__sync_fetch_and_or(limit, fd + 1);
	watch->watch_generation = ordered_add(watch_generation, 0);
	watch->fingerprint = fingerprint(task, table, fd);
	__sync_lock_test_and_set(cell, watch->fingerprint);
	check_cell(fd, &(struct watched){ table, number });
	if (watch->fingerprint)
		slot->descriptor_table = watch->table = (__u32)mix(table) | 1;
	return 0;
}
