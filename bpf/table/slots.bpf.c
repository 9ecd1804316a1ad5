// SPDX-License-Identifier: MIT OR GPL-2.0
#include "slots.bpf.h"

#include "tenants.bpf.h"

#define ATTEMPTS_PER_WORD 4
#define NOT_FOUND (~0U)

/* By the task's address. Task storage would take several times the memory, and its lookups fail. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_SLOTS);
	__type(key, __u64);
	__type(value, struct holder);
} owners SEC(".maps");

__hidden __u32 slots_held[16384];

__hidden struct holder *holder_of(const struct task_struct *task)
{
	return bpf_map_lookup_elem(&owners, &(__u64){ (__u64)task });
}

__hidden struct slot *slot_of(const struct task_struct *task)
{
	const struct holder *holder = holder_of(task);

	return holder ? slot_at(holder->table, holder->index) : NULL;
}

struct search {
	struct table_header *header;
	__u32 found;
};

/* Takes the lowest free bit of one word. If other CPUs keep taking it first, tries the next. */
static long try_word(__u32 position, struct search *search)
{
	__u64 *word = element(search->header->taken_slots, position), seen = READ_ONCE(*word);

	for (int attempt = 0; attempt < ATTEMPTS_PER_WORD && ~seen; attempt++) {
		const __u64 lowest_free = ~seen & (seen + 1);

		seen = __sync_fetch_and_or(word, lowest_free);
		if (!(seen & lowest_free)) {
			/* Counting the ones below it takes no branch, which spares the verifier. */
			search->found = position * 64 + __builtin_popcountll(lowest_free - 1);
			return 1;
		}
	}
	return 0;
}

static int return_index(__u32 table, __u32 index)
{
	struct table_header *header = header_of(table);

	if (header && index != NOT_FOUND)
		__sync_fetch_and_and(element(header->taken_slots, index / 64),
				     ~(1ULL << index % 64));
	return table_put(table);
}

__hidden enum enrol_result slot_claim(const struct task_struct *task, __u32 table)
{
	const __u32 count = table == HOST_TABLE ? settings.slots : TENANT_SLOTS;
	struct search search = { header_of(table), NOT_FOUND };
	struct holder holder = { table, .tgid = task->tgid };
	const struct holder *held = holder_of(task);

	if (held && held->table == table)
		return ENROL_OK;
	if (held)
		slot_release(task);
	if (!search.header || !table_get(table, task))
		return ENROL_STOPPED;
	bpf_loop((count + 63) / 64, try_word, &search, 0);
	holder.index = search.found;
	holder.visible_pid = process_id(task, &daemon_pid_ns);
	holder.tls.mm = (__u64)BPF_CORE_READ(task, mm);
	if (holder.index >= count ||
	    bpf_map_update_elem(&owners, &(__u64){ (__u64)task }, &holder, BPF_NOEXIST)) {
		return_index(table, holder.index);
		return ENROL_FULL;
	}
	ordered_increment(element(slots_held, holder.tgid));
	return ENROL_OK;
}

/* It goes by the holder's record alone, and only whoever removes that goes on. */
__hidden int slot_release(const struct task_struct *task)
{
	const struct holder *held = holder_of(task);
	__u32 table, index, tgid;
	struct slot *slot;

	if (!held)
		return 0;
	table = held->table;
	index = held->index;
	tgid = held->tgid;
	slot = slot_at(table, index);
	if (bpf_map_delete_elem(&owners, &(__u64){ (__u64)task })) {
		slot_revoke(slot);
		return 0;
	}
	if (slot)
		slot_clear(slot);
	ordered_add(element(slots_held, tgid), -1);
	return return_index(table, index);
}

struct restriction {
	struct thread_walk threads;
	__u64 self;
	__u32 refused, revokes;
};

static long restrict_thread(__u32 unused, struct restriction *walk)
{
	const struct task_struct *thread = next_thread(&walk->threads);
	struct slot *slot = thread && (__u64)thread != walk->self ? slot_of(thread) : NULL;

	if (slot) {
		__sync_fetch_and_or(&slot->refused, walk->refused);
		ordered_add(&slot->generation, walk->revokes);
		ordered_increment(&slot->interruptions);
	}
	return !thread;
}

/* Global, so that the verifier walks it once. */
__noinline int slots_restrict(__u64 task, __u32 refused, __u32 revokes)
{
	struct restriction walk = { threads_of((const void *)task), task, refused, revokes };

	return bpf_loop(MOST_THREADS, restrict_thread, &walk, 0) < 0;
}

/* All ones unless the need is refused. With a branch for each id, the verifier would tire. */
static __always_inline __u32 unless(__u32 refused, enum need need)
{
	barrier_var(refused);
	return (refused / need & 1) - 1;
}

static __always_inline void hide_set(struct id_set *set, __u32 real, __u32 effective, __u32 all)
{
	set->ids[ID_REAL] &= real;
	set->ids[ID_EFFECTIVE] &= effective;
	set->all_known &= real & effective & all;
}

__hidden int slot_refuse(struct slot *slot, __u32 needs)
{
	const __u32 refused = __sync_fetch_and_or(&slot->refused, needs) | needs;

	slot->pid &= unless(refused, NEED_getpid);
	slot->tid &= unless(refused, NEED_gettid);
	slot->ppid &= unless(refused, NEED_getppid);
	hide_set(&slot->uid, unless(refused, NEED_getuid), unless(refused, NEED_geteuid),
		 unless(refused, NEED_getresuid));
	hide_set(&slot->gid, unless(refused, NEED_getgid), unless(refused, NEED_getegid),
		 unless(refused, NEED_getresgid));
	slot->descriptor_table &= unless(refused, NEED_FILES);
	slot->interruptions += !!needs;
	return 0;
}
