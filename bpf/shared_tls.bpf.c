// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * The library finds a thread's slot through TLS. A child of vfork() or clone(CLONE_VM) shares its
 * parent's TLS, and would read the parent's slot. We call that child a sharer until it execs or
 * exits. While a TLS block has a sharer, no task that uses it has a valid slot, or may enrol.
 */
#include "shared_tls.bpf.h"

#include "slots.bpf.h"

#define BUCKET_BITS 14
#define MAX_SHARERS 4096
#define MAX_THREADS_WALKED 65536

/* From a sharer's address to the bucket that counts it. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_SHARERS);
	__type(key, __u64);
	__type(value, __u32);
} tls_sharers SEC(".maps");

/* Live sharers, by a hash of address space and thread pointer. A collision costs a miss. */
static __u32 sharer_counts[1 << BUCKET_BITS];

/* The hooks may have missed a sharer of any task that started before this time. */
static __u64 tracked_since;

static __u32 bucket_of(const struct task_struct *task, __u64 thread_pointer)
{
	const __u64 golden_ratio = 0x9e3779b97f4a7c15;

	return (((__u64)BPF_CORE_READ(task, mm) ^ thread_pointer) * golden_ratio) >>
	       (64 - BUCKET_BITS);
}

static __u32 *sharers_in(__u32 bucket)
{
	barrier_var(bucket); /* or the compiler drops the mask that the verifier needs */
	return &sharer_counts[bucket % (1 << BUCKET_BITS)];
}

/* From now on, a task that exists already may enrol only after scan_finds_no_sharer(). */
__hidden int shared_tls_recheck_existing(void)
{
	WRITE_ONCE(tracked_since, bpf_ktime_get_ns());
	return 0;
}

/* Records the child as a sharer, and revokes the parent's slot. */
__hidden int shared_tls_join(const struct task_struct *parent, const struct task_struct *child,
			     __u64 thread_pointer)
{
	__u64 key = (__u64)child;
	__u32 bucket = bucket_of(child, thread_pointer);

	if (bpf_map_update_elem(&tls_sharers, &key, &bucket, BPF_NOEXIST))
		shared_tls_recheck_existing();
	else
		__sync_fetch_and_add(sharers_in(bucket), 1);
	slot_revoke(slot_of(parent));
	return 0;
}

__hidden int shared_tls_leave(const struct task_struct *task)
{
	__u64 key = (__u64)task;
	__u32 *held = bpf_map_lookup_elem(&tls_sharers, &key);
	__u32 bucket;

	if (!held)
		return 0;
	bucket = *held;
	if (!bpf_map_delete_elem(&tls_sharers, &key))
		__sync_fetch_and_add(sharers_in(bucket), -1);
	return 0;
}

struct thread_walk {
	const struct list_head *head;
	const struct list_head *node;
	const struct task_struct *self;
	__u64 thread_pointer;
	bool reached_end;
};

static long check_next_thread(__u32 unused, struct thread_walk *walk)
{
	const struct list_head *node = walk->node;
	const struct task_struct *thread;

	node = BPF_CORE_READ(node, next);
	walk->node = node;
	walk->reached_end = node == walk->head;
	if (!node || walk->reached_end)
		return 1;
	thread = (const void *)node - bpf_core_field_offset(struct task_struct, thread_node);
	return thread != walk->self && saved_thread_pointer(thread) == walk->thread_pointer &&
	       !is_kernel_worker(thread) && BPF_CORE_READ(thread, mm);
}

/* Checks, slowly, that no other process uses the address space, and no other thread the TLS. */
static bool scan_finds_no_sharer(const struct task_struct *task, __u64 thread_pointer)
{
	const struct signal_struct *process = BPF_CORE_READ(task, signal);
	const struct list_head *head =
		(const void *)process + bpf_core_field_offset(process->thread_head);
	struct thread_walk walk = {
		.head = head, .node = head, .self = task, .thread_pointer = thread_pointer
	};
	int threads = BPF_CORE_READ(process, live.counter);

	if (task->mm->mm_users.counter != threads ||
	    BPF_CORE_READ(process, live.counter) != threads)
		return false;
	bpf_loop(MAX_THREADS_WALKED, check_next_thread, &walk, 0);
	return walk.reached_end;
}

__hidden bool tls_is_private(const struct task_struct *task, __u64 thread_pointer)
{
	if (READ_ONCE(*sharers_in(bucket_of(task, thread_pointer))))
		return false;
	return task->start_time > READ_ONCE(tracked_since) ||
	       scan_finds_no_sharer(task, thread_pointer);
}
