/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Keeps answers true while the kernel skips a hook, because a task was preempted inside it. */
#ifndef BYSYSCALL_PREEMPTION_BPF_H
#define BYSYSCALL_PREEMPTION_BPF_H

#include "settings.bpf.h"

__hidden int preemption_track(bool preempted, struct task_struct *prev, struct task_struct *next);
__hidden bool hooks_may_be_skipped(void);
/* Of descriptors and of inodes. */
__noinline int end_every_watch(void);
/* For the task that is leaving this CPU, before preemption_track(). */
__hidden bool may_have_hidden_filter(struct task_struct *task);

/* Tasks that were preempted in a hook, on all CPUs: a missed clone or exit affects them all. */
extern __hidden __u32 total_preempted;
/* When one last resumed. */
extern __hidden __u64 last_resume_time;
/* How far the hook on context switches itself disables migration. */
extern __hidden __u32 own_depth;
/* The command sets this once the hook on context switches has run. */
extern __u32 is_calibrated;

/* Most context switches end here. */
static __always_inline bool preemption_needs_tracking(bool preempted,
						      const struct task_struct *prev)
{
	return (preempted && migrate_disable_depth(prev) != own_depth) ||
	       READ_ONCE(total_preempted) || !READ_ONCE(is_calibrated);
}

/* Whether a process is about to run for the first time, with a filter that may be uncounted. */
static __always_inline bool may_be_born_unseen(const struct task_struct *task)
{
	return !task->nvcsw && !task->nivcsw && has_seccomp_filter(task) &&
	       task->pid == task->tgid &&
	       (hooks_may_be_skipped() || task->start_time <= READ_ONCE(last_resume_time));
}

#endif
