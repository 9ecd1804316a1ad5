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

/* The addresses of the threads that struct activity counts as child_waiters, and for each the
 * instance of the tenant's table that counts it too, or zero. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_CHILD_WAITERS);
	__type(key, __u64);
	__type(value, __u64);
} child_waiters SEC(".maps");

static int count_waiter(struct activity *activity, int change)
{
	if (activity)
		ordered_add(&activity->child_waiters, change);
	return 0;
}

__hidden int child_waiter_add(const struct task_struct *task)
{
	__u64 key = (__u64)task, instance = 0;
	const __u64 *known = bpf_map_lookup_elem(&child_waiters, &key);
	struct place place;

	if (tenant_place(task, &place))
		instance = tenant_instance(place.table);
	if (known && *known == instance)
		return 0;
	if (!known)
		count_waiter(activity_of(HOST_TABLE, task->tgid), 1);
	if (instance)
		count_waiter(activity_of(place.table, place.tgid), 1);
	/* If this fails the counts never fall. Clients then ask the kernel: slow, but right. */
	bpf_map_update_elem(&child_waiters, &key, &instance, BPF_ANY);
	return 0;
}

__hidden int child_waiter_remove(const struct task_struct *task)
{
	struct activity *activity = activity_of(HOST_TABLE, task->tgid);
	__u64 key = (__u64)task;
	const __u64 *known;
	struct place place;

	if (!activity || !READ_ONCE(activity->child_waiters))
		return 0;
	known = bpf_map_lookup_elem(&child_waiters, &key);
	if (!known)
		return 0;
	if (tenant_place(task, &place) && *known == tenant_instance(place.table))
		count_waiter(activity_of(place.table, place.tgid), -1);
	bpf_map_delete_elem(&child_waiters, &key);
	return count_waiter(activity, -1);
}
