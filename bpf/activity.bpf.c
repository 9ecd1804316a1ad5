// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * While a thread stays on its CPU, its CPU time advances with the wall clock, and the library can
 * work it out. These hooks only have to say when that stops being so.
 */
#include "internal.h"

/* Slots held, by a hash of the process. Everyone else leaves the hooks after one look here. */
static __u32 watchers[CHUNK_COUNTERS];

static __u32 *watchers_of(__u32 tgid)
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
	__u32 *counter;

	if (!(settings.groups & GROUP_CPUTIME) || !READ_ONCE(*watchers_of(task->tgid)) ||
	    !task->pid)
		return false;
	counter = event_counter(CHUNK_ACTIVITY, task->tgid);
	if (counter)
		__sync_fetch_and_add(counter, 1);
	return true;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct *prev, struct task_struct *next)
{
	if (count_activity(prev))
		slot_interrupt(slot_of(prev));
	/* It may be resuming a wait. */
	count_activity(next);
	return watch_for_stalls(preempted, prev, next);
}

/* Reaping a child adds to the children's times. */
SEC("tp_btf/sched_process_wait")
int BPF_PROG(on_wait)
{
	count_activity(bpf_get_current_task_btf());
	return 0;
}
