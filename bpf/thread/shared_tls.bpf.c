// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * The library finds a thread's slot through TLS. A child of vfork() or clone(CLONE_VM) shares its
 * parent's TLS, and would read the parent's slot. So the clone hook revokes that slot, and nobody
 * enrols through the TLS while it is shared. Enrolment asks the kernel's own state about that, and
 * so depends on no hook that would have to see a sharer go.
 */
#include "shared_tls.bpf.h"

#define HASH_BITS 21
#define MAX_TLS_OWNERS 16384

/*
 * Two bits for each hash of a TLS block. Libcs never let threads share one, so only enrolment
 * through a suspect block has to walk the process's threads.
 */
#define SEEN 1
#define SUSPECT 2
static __u64 blocks[(1 << HASH_BITS) / 32];

/*
 * The raw runtime finds a slot by the thread pointer alone, and libcs give the TLS of an ended
 * thread to the next one. Some kernels wake pthread_join() before the exit hook has run, so the
 * clone hook looks up the old owner's address here, and revokes its slot.
 */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_TLS_OWNERS);
	__type(key, struct tls_key);
	__type(value, __u64);
} tls_owners SEC(".maps");

/* Sets a block's bits, and returns those that it had. */
static __u64 flag_block(const struct task_struct *task, __u64 thread_pointer, __u64 bits)
{
	const __u32 hash =
		mix((__u64)BPF_CORE_READ(task, mm) + mix(thread_pointer)) >> (64 - HASH_BITS);
	const __u32 shift = hash % 32 * 2;

	return __sync_fetch_and_or(element(blocks, hash / 32), bits << shift) >> shift;
}

__hidden int tls_suspect(const struct task_struct *task)
{
	return !flag_block(task, saved_thread_pointer(task), SUSPECT);
}

__hidden int tls_recount(const struct task_struct *task)
{
	return flag_block(task, saved_thread_pointer(task), SEEN) & SEEN ? tls_suspect(task) : 0;
}

__hidden int tls_note_clone(const struct task_struct *parent, const struct task_struct *child,
			    __u64 flags)
{
	const struct tls_key tls = { (__u64)BPF_CORE_READ(child, mm), saved_thread_pointer(child) };
	const struct holder *holder = may_hold_slots(parent) ? holder_of(parent) : NULL;
	const __u64 *owner;

	/* On arm64, the parent's saved pointer is as old as its last context switch. */
	if (!(flags & CLONE_SETTLS) || tls.thread_pointer == saved_thread_pointer(parent) ||
	    (holder && tls.thread_pointer == holder->tls.thread_pointer)) {
		if (flags & CLONE_THREAD)
			tls_suspect(child);
		slot_revoke(holder ? slot_at(holder->table, holder->index) : NULL);
		return 0;
	}
	owner = may_hold_slots(parent) ? bpf_map_lookup_elem(&tls_owners, &tls) : NULL;
	if (owner)
		slot_revoke(slot_of((const struct task_struct *)*owner));
	return 0;
}

struct sharer_search {
	struct thread_walk threads;
	const struct task_struct *self;
	__u64 thread_pointer;
};

static long check_thread(__u32 unused, struct sharer_search *search)
{
	const struct task_struct *thread = next_thread(&search->threads);

	if (!thread)
		return 1;
	return thread != search->self && saved_thread_pointer(thread) == search->thread_pointer &&
	       !is_kernel_worker(thread) && BPF_CORE_READ(thread, mm);
}

__hidden bool tls_is_private(const struct task_struct *task, __u64 thread_pointer)
{
	struct sharer_search search = { threads_of(task), task, thread_pointer };

	if (shares_memory(task))
		return false;
	if (!(flag_block(task, thread_pointer, 0) & SUSPECT))
		return true;
	bpf_loop(MOST_THREADS, check_thread, &search, 0);
	return search.threads.node == search.threads.head;
}

/* Fails until the previous owner has released the block. */
__hidden enum enrol_result tls_owner_claim(const struct task_struct *task, struct holder *holder)
{
	if (!holder->is_tls_owner &&
	    bpf_map_update_elem(&tls_owners, &holder->tls, &(__u64){ (__u64)task }, BPF_NOEXIST))
		return ENROL_SHARED_TLS;
	holder->is_tls_owner = true;
	return ENROL_OK;
}

__hidden int tls_owner_release(const struct task_struct *task)
{
	struct holder *holder = holder_of(task);

	if (!holder || !holder->is_tls_owner || !ordered_exchange(&holder->is_tls_owner, false))
		return 0;
	slot_revoke(slot_at(holder->table, holder->index));
	return (int)bpf_map_delete_elem(&tls_owners, &holder->tls);
}
