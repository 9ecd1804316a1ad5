// SPDX-License-Identifier: MIT OR GPL-2.0
/* Which task holds which slot. The command sizes the maps. */
#include "slots.bpf.h"

#include "indexes.bpf.h"
#include "tenants.bpf.h"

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

static struct slot *slot_at(__u32 index)
{
	const __u32 table = table_of_index(index);
	union chunk *found =
		chunk_of(table, CHUNK_FIRST_SLOTS + (index - first_index(table)) / CHUNK_SLOTS);

	barrier_var(index); /* or the compiler drops the mask that the verifier needs */
	return found ? &found->slots[index % CHUNK_SLOTS] : NULL;
}

__hidden struct slot *slot_of(const struct task_struct *task)
{
	__u64 key = (__u64)task;
	__u32 *index = bpf_map_lookup_elem(&owners, &key);

	return index ? slot_at(*index) : NULL;
}

__hidden bool slot_table(const struct task_struct *task, __u32 *table)
{
	__u64 key = (__u64)task;
	const __u32 *index = bpf_map_lookup_elem(&owners, &key);

	*table = index ? table_of_index(*index) : HOST_TABLE;
	return index;
}

static void set_holder(__u32 index, __u32 tgid, __u32 visible_pid)
{
	struct holder *holder = bpf_map_lookup_elem(&holders, &index);

	if (holder)
		*holder = (struct holder){ .tgid = tgid, .visible_pid = visible_pid };
}

/* Returns the slot that the task has in this table already, or a free one, or NULL if it is full.
 */
__hidden struct slot *slot_claim(const struct task_struct *task, __u32 table, __u32 *position)
{
	__u64 key = (__u64)task;
	const __u32 *held = bpf_map_lookup_elem(&owners, &key);
	__u32 index;

	if (held && table_of_index(*held) != table) {
		slot_release(task);
		held = NULL;
	}
	if (held) {
		index = *held;
	} else if (!index_take(table, &index)) {
		return NULL;
	} else if (bpf_map_update_elem(&owners, &key, &index, BPF_NOEXIST)) {
		index_return(index);
		return NULL;
	} else {
		count_slots_held(task->tgid, 1);
		tenant_hold(table);
	}
	set_holder(index, task->tgid, process_id(task, &daemon_pid_ns));
	*position = index - first_index(table);
	return slot_at(index);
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
	tenant_put(table_of_index(index));
	return count_slots_held(task->tgid, -1);
}

enum errand {
	REVOKE,
	MARK_FILTERED,
	FIND
};

struct walk {
	__u32 first, word; /* indexes */
	__u32 tgid, errand, has_found;
};

static long visit_slot(__u32 offset, struct walk *walk)
{
	__u32 index = walk->word + offset;
	const struct holder *holder = bpf_map_lookup_elem(&holders, &index);
	struct slot *slot;

	if (walk->errand != REVOKE && (!holder || holder->tgid != walk->tgid))
		return 0;
	slot = slot_at(index);
	if (walk->errand == REVOKE)
		slot_revoke(slot);
	else if (walk->errand == MARK_FILTERED && slot)
		slot_mark_filtered(slot);
	else
		walk->has_found = true;
	return 0;
}

static long visit_word(__u32 offset, struct walk *walk)
{
	walk->word = walk->first + offset * WORD_BITS;
	if (index_word_is_used(walk->word))
		bpf_loop(WORD_BITS, visit_slot, walk, 0);
	return walk->errand == FIND && walk->has_found;
}

static bool walk_slots(__u32 first, __u32 count, enum errand errand, __u32 tgid)
{
	struct walk walk = { .first = first, .tgid = tgid, .errand = errand };

	bpf_loop((count + WORD_BITS - 1) / WORD_BITS, visit_word, &walk, 0);
	return walk.has_found;
}

__hidden int slots_revoke_all(void)
{
	return walk_slots(0, first_index(settings.tenants + 1), REVOKE, 0);
}

__hidden int slots_mark_filtered(__u32 tgid)
{
	/* The barrier pairs with that in enrol_current(). */
	if (ordered_add(slots_held_by(tgid), 0))
		walk_slots(0, first_index(settings.tenants + 1), MARK_FILTERED, tgid);
	return 0;
}

__hidden bool slots_include(__u32 table, __u32 tgid)
{
	return READ_ONCE(*slots_held_by(tgid)) &&
	       walk_slots(first_index(table), index_count(table), FIND, tgid);
}
