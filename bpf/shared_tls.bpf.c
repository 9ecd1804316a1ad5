// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * The library finds a thread's slot through TLS. A child of vfork() or clone(CLONE_VM) borrows its
 * parent's TLS, and would read the parent's slot. So while a TLS block is on loan, nobody who runs
 * on it has a valid slot, and nobody may enrol through it.
 */
#include "shared_tls.bpf.h"

#include "slots.bpf.h"

#define LOAN_BUCKET_BITS 14
#define MAX_BORROWERS 4096
#define MAX_THREADS_WALKED 65536

/* From a task's address to the bucket that counts its loan. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_BORROWERS);
	__type(key, __u64);
	__type(value, __u32);
} borrowers SEC(".maps");

/* Live borrowers, by a hash of address space and thread pointer. A collision costs a miss. */
static __u32 loans[1 << LOAN_BUCKET_BITS];

/* A task born before this time may share its TLS without our knowledge. */
static __u64 horizon;

static __u32 loan_bucket(const struct task_struct *task, __u64 thread_pointer)
{
	const __u64 golden_ratio = 0x9e3779b97f4a7c15;

	return (((__u64)BPF_CORE_READ(task, mm) ^ thread_pointer) * golden_ratio) >>
	       (64 - LOAN_BUCKET_BITS);
}

static __u32 *loans_in(__u32 bucket)
{
	barrier_var(bucket); /* or the compiler drops the mask that the verifier needs */
	return &loans[bucket % (1 << LOAN_BUCKET_BITS)];
}

__hidden int tls_doubt_existing_tasks(void)
{
	WRITE_ONCE(horizon, bpf_ktime_get_ns());
	return 0;
}

__hidden int tls_lend(const struct task_struct *parent, const struct task_struct *child,
		      __u64 thread_pointer)
{
	__u64 key = (__u64)child;
	__u32 bucket = loan_bucket(child, thread_pointer);

	if (bpf_map_update_elem(&borrowers, &key, &bucket, BPF_NOEXIST))
		tls_doubt_existing_tasks();
	else
		__sync_fetch_and_add(loans_in(bucket), 1);
	slot_revoke(slot_of(parent));
	return 0;
}

__hidden int tls_return(const struct task_struct *task)
{
	__u64 key = (__u64)task;
	__u32 *held = bpf_map_lookup_elem(&borrowers, &key);
	__u32 bucket;

	if (!held)
		return 0;
	bucket = *held;
	if (!bpf_map_delete_elem(&borrowers, &key))
		__sync_fetch_and_add(loans_in(bucket), -1);
	return 0;
}

struct thread_walk {
	const struct list_head *head;
	const struct list_head *node;
	const struct task_struct *self;
	__u64 thread_pointer;
	bool cleared;
};

static long check_next_thread(__u32 unused, struct thread_walk *walk)
{
	const struct list_head *node = walk->node;
	const struct task_struct *thread;

	node = BPF_CORE_READ(node, next);
	walk->node = node;
	walk->cleared = node == walk->head;
	if (!node || walk->cleared)
		return 1;
	thread = (const void *)node - bpf_core_field_offset(struct task_struct, thread_node);
	return thread != walk->self && saved_thread_pointer(thread) == walk->thread_pointer &&
	       !is_kernel_worker(thread) && BPF_CORE_READ(thread, mm);
}

/* The slow way: no other process uses the address space, and no other thread the TLS. */
static bool looks_private(const struct task_struct *task, __u64 thread_pointer)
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
	return walk.cleared;
}

__hidden bool tls_is_private(const struct task_struct *task, __u64 thread_pointer)
{
	if (READ_ONCE(*loans_in(loan_bucket(task, thread_pointer))))
		return false;
	return task->start_time > READ_ONCE(horizon) || looks_private(task, thread_pointer);
}
