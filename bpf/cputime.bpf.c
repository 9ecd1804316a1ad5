// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * While a thread stays on its CPU, its CPU time advances with the wall clock, and the library can
 * work it out. These hooks only have to say when that stops being so. The read mode learns from
 * the same count that a copy has waited for the disk.
 */
#include "internal.h"

#define MAX_REAPERS 1024

/* The addresses of the threads that struct activity counts as child_waiters. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_REAPERS);
	__type(key, __u64);
	__type(value, bool);
} child_waiters SEC(".maps");

/* Slots held, by a hash of the process. Everyone else leaves the hooks after one look here. */
__hidden __u32 watchers[CHUNK_COUNTERS];

static __always_inline __u32 *watchers_of(__u32 tgid)
{
	barrier_var(tgid); /* or the compiler drops the mask that the verifier needs */
	return &watchers[tgid % CHUNK_COUNTERS];
}

__hidden int activity_watch(__u32 tgid, int change)
{
	ordered_add(watchers_of(tgid), change);
	return 0;
}

/* Returns whether the task's process may be watching. */
static __always_inline bool count_activity(const struct task_struct *task)
{
	struct activity *activity;

	if (!(settings.groups & (GROUP_CPUTIME | GROUP_FILES)) ||
	    !READ_ONCE(*watchers_of(task->tgid)) || !task->pid)
		return false;
	activity = activity_of(task->tgid);
	if (activity)
		__sync_fetch_and_add(&activity->events, 1);
	return true;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct *prev, struct task_struct *next)
{
	if (count_activity(prev))
		slot_interrupt(slot_of(prev));
	/* It adds to the process's time from now on. */
	count_activity(next);
	return watch_for_stalls(preempted, prev, next);
}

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

/*
 * Reaping a child adds to the children's times, at some moment after this and with no tracepoint.
 * A thread alone asks nothing until then. One with company is counted for the rest of its life.
 */
SEC("tp_btf/sched_process_wait")
int BPF_PROG(on_wait)
{
	const struct task_struct *task = bpf_get_current_task_btf();

	/* First, so that whoever sees the event sees the reaper. Pairs with renew_times(). */
	if (task->signal->live.counter > 1)
		reaper_join(task);
	count_activity(task);
	return 0;
}
