/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The cputime group: counts the events after which a client must ask the kernel again. */
#ifndef BYSYSCALL_CPUTIME_BPF_H
#define BYSYSCALL_CPUTIME_BPF_H

#include "settings.bpf.h"
#include "table/slots.bpf.h"
#include "table/tenants.bpf.h"

/* The flag that forbids a thread the time stamp counter. It moves, so the command finds it out. */
extern __u64 no_tsc_flag;

/* Returns false if the task was one already. */
__hidden bool child_waiter_add(const struct task_struct *task);
__hidden int child_waiter_remove(const struct task_struct *task);

static __always_inline void count_event(struct activity *activity)
{
	if (activity)
		__sync_fetch_and_add(&activity->events, 1);
}

/* Counts an event for the task's process, if that is a client. */
static __always_inline void count_activity(const struct task_struct *task)
{
	struct place place;

	if (!(settings.groups & (GROUP_CPUTIME | GROUP_FILES)) || !may_hold_slots(task) ||
	    !task->pid)
		return;
	count_event(activity_of(HOST_TABLE, task->tgid));
	if (tenant_place(task, &place))
		count_event(activity_of(place.table, place.tgid));
}

#endif
