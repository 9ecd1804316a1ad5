// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * While a thread stays on its CPU, its CPU time advances with the wall clock, and the library can
 * work it out. These hooks only have to say when that stops being so. The read mode learns from
 * the same count that a copy has waited for the disk.
 */
#include "cputime.bpf.h"

#define MAX_REAPERS 1024

/* The addresses of the threads that struct activity counts as child_waiters. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_REAPERS);
	__type(key, __u64);
	__type(value, bool);
} child_waiters SEC(".maps");

__hidden int reaper_join(const struct task_struct *task)
{
	struct activity *activity = activity_of(task->tgid);
	__u64 key = (__u64)task;

	if (!activity || bpf_map_lookup_elem(&child_waiters, &key))
		return 0;
	/* If this fails the count never falls, which costs speed and not truth. */
	bpf_map_update_elem(&child_waiters, &key, &(bool){ true }, BPF_ANY);
	ordered_increment(&activity->child_waiters);
	return 0;
}

__hidden int reaper_leave(const struct task_struct *task)
{
	struct activity *activity = activity_of(task->tgid);
	__u64 key = (__u64)task;

	if (activity && READ_ONCE(activity->child_waiters) &&
	    !bpf_map_delete_elem(&child_waiters, &key))
		ordered_add(&activity->child_waiters, -1);
	return 0;
}
