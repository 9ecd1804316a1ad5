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

#include "table/tallies.bpf.h"

#define MAX_CHILD_WAITERS 32768

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_CHILD_WAITERS);
	__type(key, __u64);
	__type(value, struct tally);
} child_waiters SEC(".maps");

__u64 no_tsc_flag;

static __always_inline __u32 offset_for(__u32 tgid)
{
	return offsetof(struct table, processes.activities[0].child_waiters) +
	       tgid % ACTIVITIES * sizeof(struct activity);
}

__hidden bool child_waiter_add(const struct task_struct *task)
{
	struct place place = { HOST_TABLE };
	struct tally tally = tally_for(task, offset_for(task->tgid), &place);

	tally.tenant.offset = offset_for(place.tgid);
	return tally_enter(&child_waiters, (__u64)task, &tally);
}

__hidden int child_waiter_remove(const struct task_struct *task)
{
	return tally_leave(&child_waiters, (__u64)task);
}
