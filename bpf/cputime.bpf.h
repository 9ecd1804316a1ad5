/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The cputime group: counts the events after which a client must ask the kernel again. */
#ifndef BYSYSCALL_CPUTIME_BPF_H
#define BYSYSCALL_CPUTIME_BPF_H

#include "settings.bpf.h"
#include "slots.bpf.h"
#include "tenants.bpf.h"

__hidden int child_waiter_add(const struct task_struct *task);
__hidden int child_waiter_remove(const struct task_struct *task);

static __always_inline void count_event(struct activity *activity)
{
	if (activity)
		__sync_fetch_and_add(&activity->events, 1);
}

/* Counts an event for the task's process. Returns false if that process holds no slot. */
static __always_inline bool count_activity(const struct task_struct *task)
{
	struct place place;

	if (!(settings.groups & (GROUP_CPUTIME | GROUP_FILES)) ||
	    !READ_ONCE(*slots_held_by(task->tgid)) || !task->pid)
		return false;
	count_event(activity_of(HOST_TABLE, task->tgid));
	if (tenant_place(task, &place))
		count_event(activity_of(place.table, place.tgid));
	return true;
}

#endif
