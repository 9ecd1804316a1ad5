// SPDX-License-Identifier: MIT OR GPL-2.0
/* The shared table, and which task holds which slot. The command sizes the maps. */
#include "slots.bpf.h"

#include "control.h"
#include "indexes.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(union chunk));
} table SEC(".maps");

/*
 * From a task's address to its slot. Task storage would take several times the memory, and its
 * lookups can fail.
 */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u64);
	__type(value, __u32);
} owners SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct holder);
} holders SEC(".maps");

__hidden __u32 slots_held[CHUNK_COUNTERS];

static int count_slots_held(__u32 tgid, int change)
{
	ordered_add(slots_held_by(tgid), change);
	return 0;
}

__hidden __u32 *exit_counter(__u32 tgid)
{
	__u32 key = CHUNK_EXITS;
	union chunk *found = bpf_map_lookup_elem(&table, &key);

	return found ? &found->counters[tgid % CHUNK_COUNTERS] : NULL;
}

__hidden struct activity *activity_of(__u32 tgid)
{
	__u32 key = CHUNK_ACTIVITY;
	union chunk *found = bpf_map_lookup_elem(&table, &key);

	return found ? &found->activities[tgid % CHUNK_ACTIVITIES] : NULL;
}

__hidden __u64 *descriptor_cell(__u32 index)
{
	__u32 key = CHUNK_DESCRIPTORS;
	union chunk *found = bpf_map_lookup_elem(&table, &key);

	barrier_var(index); /* or the compiler drops the mask that the verifier needs */
	return found ? &found->cells[index % CHUNK_CELLS] : NULL;
}

static struct slot *slot_at(__u32 index)
{
	__u32 key = CHUNK_FIRST_SLOTS + index / CHUNK_SLOTS;
	union chunk *found = bpf_map_lookup_elem(&table, &key);

	return found ? &found->slots[index % CHUNK_SLOTS] : NULL;
}

__hidden struct slot *slot_of(const struct task_struct *task)
{
	__u64 key = (__u64)task;
	__u32 *index = bpf_map_lookup_elem(&owners, &key);

	return index ? slot_at(*index) : NULL;
}

static void set_holder(__u32 index, __u32 tgid, __u32 visible_pid)
{
	struct holder *holder = bpf_map_lookup_elem(&holders, &index);

	if (holder)
		*holder = (struct holder){ .tgid = tgid, .visible_pid = visible_pid };
}

/* Returns the slot that the task has already, or a free one, or NULL if the table is full. */
__hidden struct slot *slot_claim(const struct task_struct *task, __u32 visible_pid, __u32 *index)
{
	__u64 key = (__u64)task;
	__u32 *held = bpf_map_lookup_elem(&owners, &key);

	if (held) {
		*index = *held;
	} else if (!index_take(index)) {
		return NULL;
	} else if (bpf_map_update_elem(&owners, &key, index, BPF_NOEXIST)) {
		index_return(*index);
		return NULL;
	} else {
		count_slots_held(task->tgid, 1);
	}
	set_holder(*index, task->tgid, visible_pid);
	return slot_at(*index);
}

__hidden int slot_release(const struct task_struct *task)
{
	__u64 key = (__u64)task;
	__u32 *held = bpf_map_lookup_elem(&owners, &key);
	struct slot *slot;
	__u32 index;

	if (!held)
		return 0;
	index = *held;
	slot = slot_at(index);
	if (!slot)
		return 0;

	slot_revoke(slot);
	__builtin_memset(&slot->pid, 0, sizeof(*slot) - offsetof(struct slot, pid));
	set_holder(index, 0, 0);
	/* If the entry stays, so must the index, or the slot could get a second owner. */
	if (bpf_map_delete_elem(&owners, &key))
		return 0;
	index_return(index);
	return count_slots_held(task->tgid, -1);
}

static long revoke_one(__u32 index, void *unused)
{
	slot_revoke(slot_at(index));
	return 0;
}

__hidden int slots_revoke_all(void)
{
	return bpf_loop(index_limit(), revoke_one, NULL, 0) < 0;
}

static long mark_if_held_by(__u32 index, const __u32 *tgid)
{
	struct slot *slot = slot_at(index);
	struct holder *holder = bpf_map_lookup_elem(&holders, &index);

	if (slot && holder && holder->tgid == *tgid)
		slot_mark_filtered(slot);
	return 0;
}

__hidden int slots_mark_filtered(__u32 tgid)
{
	bpf_loop(index_limit(), mark_if_held_by, &tgid, 0);
	return 0;
}
