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

/* The tables that count a waiter, each as of its last reset. */
struct waiter {
	__u64 host_reset, tenant_reset;
	struct place place;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_CHILD_WAITERS);
	__type(key, __u64);
	__type(value, struct waiter);
} child_waiters SEC(".maps");

__u64 no_tsc_flag;

static int count_waiter(__u32 table, __u32 tgid, __u64 reset_time, int change)
{
	struct activity *activity = activity_of(table, tgid);

	if (activity && reset_time && reset_time == reset_time_of(table))
		ordered_add(&activity->child_waiters, change);
	return 0;
}

__hidden bool child_waiter_add(const struct task_struct *task)
{
	const struct waiter *known = bpf_map_lookup_elem(&child_waiters, &(__u64){ (__u64)task });
	struct waiter waiter = { .host_reset = reset_time_of(HOST_TABLE) };

	if (tenant_place(task, &waiter.place))
		waiter.tenant_reset = reset_time_of(waiter.place.table);
	if (known && known->host_reset == waiter.host_reset &&
	    known->tenant_reset == waiter.tenant_reset)
		return false;
	if (!known || known->host_reset != waiter.host_reset)
		count_waiter(HOST_TABLE, task->tgid, waiter.host_reset, 1);
	if (!known || known->tenant_reset != waiter.tenant_reset)
		count_waiter(waiter.place.table, waiter.place.tgid, waiter.tenant_reset, 1);
	/* If this fails the counts never fall. Clients then ask the kernel: slow, but right. */
	bpf_map_update_elem(&child_waiters, &(__u64){ (__u64)task }, &waiter, BPF_ANY);
	return !known;
}

__hidden int child_waiter_remove(const struct task_struct *task)
{
	const struct waiter *known = bpf_map_lookup_elem(&child_waiters, &(__u64){ (__u64)task });
	struct waiter waiter;

	if (!known)
		return 0;
	waiter = *known;
	if (bpf_map_delete_elem(&child_waiters, &(__u64){ (__u64)task }))
		return 0;
	count_waiter(waiter.place.table, waiter.place.tgid, waiter.tenant_reset, -1);
	return count_waiter(HOST_TABLE, task->tgid, waiter.host_reset, -1);
}
