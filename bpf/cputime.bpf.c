// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * While a thread stays on its CPU, its CPU time advances with the wall clock, and the library can
 * work it out. The hooks only have to say when that stops being so, with count_activity(). The read
 * mode learns from the same count that a copy has waited for the disk.
 *
 * This file tracks child waiters: threads that have waited for a child while their process had
 * other threads. The kernel adds a child's times to its parent's at some moment after the wait
 * begins, with no tracepoint, so such a thread is counted until it execs or exits.
 */
#include "cputime.bpf.h"

#define MAX_CHILD_WAITERS 1024

/* The addresses of the threads that struct activity counts as child_waiters. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_CHILD_WAITERS);
	__type(key, __u64);
	__type(value, bool);
} child_waiters SEC(".maps");

__hidden int child_waiter_add(const struct task_struct *task)
{
	struct activity *activity = activity_of(task->tgid);
	__u64 key = (__u64)task;

	if (!activity || bpf_map_lookup_elem(&child_waiters, &key))
		return 0;
	/* If this fails the count never falls. Clients then ask the kernel: slow, but right. */
	bpf_map_update_elem(&child_waiters, &key, &(bool){ true }, BPF_ANY);
	ordered_increment(&activity->child_waiters);
	return 0;
}

__hidden int child_waiter_remove(const struct task_struct *task)
{
	struct activity *activity = activity_of(task->tgid);
	__u64 key = (__u64)task;

	if (activity && READ_ONCE(activity->child_waiters) &&
	    !bpf_map_delete_elem(&child_waiters, &key))
		ordered_add(&activity->child_waiters, -1);
	return 0;
}
