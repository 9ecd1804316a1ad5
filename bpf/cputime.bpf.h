/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#ifndef BYSYSCALL_CPUTIME_BPF_H
#define BYSYSCALL_CPUTIME_BPF_H

#include "settings.bpf.h"
#include "slots.bpf.h"

__hidden int reaper_join(const struct task_struct *task);
__hidden int reaper_leave(const struct task_struct *task);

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

#endif
