/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The cputime group: counts the events after which a client must ask the kernel again. */
#ifndef BYSYSCALL_CPUTIME_BPF_H
#define BYSYSCALL_CPUTIME_BPF_H

#include "settings.bpf.h"
#include "slots.bpf.h"

__hidden int child_waiter_add(const struct task_struct *task);
__hidden int child_waiter_remove(const struct task_struct *task);

/* Counts an event for the task's process. Returns false if that process holds no slot. */
static __always_inline bool count_activity(const struct task_struct *task)
{
	struct activity *activity;

	if (!(settings.groups & (GROUP_CPUTIME | GROUP_FILES)) ||
	    !READ_ONCE(*slots_held_by(task->tgid)) || !task->pid)
		return false;
	activity = activity_of(task->tgid);
	if (activity)
		__sync_fetch_and_add(&activity->events, 1);
	return true;
}

#endif
