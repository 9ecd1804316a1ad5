/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Telling clients of a seccomp filter before it takes effect. layout.h has the protocol. */
#ifndef BYSYSCALL_FILTERS_BPF_H
#define BYSYSCALL_FILTERS_BPF_H

#include "filter_eval.bpf.h"

/* Whether the task is in a call that may give it a filter. */
__hidden bool asks_for_filter(struct task_struct *task);
/* For such a task, when it is the one that runs. */
__hidden int filter_examine(struct task_struct *task, __u32 steps);
/* For one whose new filter cannot be read. */
__hidden int filter_assume_worst(struct task_struct *task);
/* Examines the filters that a task has already, since no hook may have seen them come. */
__hidden int filter_recount(struct task_struct *task, __u32 steps);
/* For a new process whose parent has a filter. */
__hidden int filter_inherit(const struct task_struct *parent, const struct task_struct *child);
/* Stops the enrolments that have checked for filters, and have yet to make their calls. */
__hidden int filter_advance_epochs(const struct task_struct *task);

/* Whether another thread is about to give this one a filter. */
__hidden bool filter_is_coming(const struct task_struct *task);
/* For a task that has exec'd, or is exiting. */
__hidden int filter_forget(const struct task_struct *task);

/*
 * From what an exec draws anew and a fork keeps. A layout that is not random leaves only what
 * prctl(PR_SET_MM) can change: the file, whose address is soon used again, and the stack.
 */
static __always_inline __u32 fork_group_of(const struct task_struct *task)
{
	const struct mm_struct *mm = BPF_CORE_READ(task, mm);
	const __u64 image =
		BPF_CORE_READ(task, flags) & PF_RANDOMIZE
			? BPF_CORE_READ(mm, mmap_base)
			: (__u64)BPF_CORE_READ(mm, exe_file) ^ BPF_CORE_READ(mm, start_stack);

	return (keyed_hash(image, 0) >> 32) % FORK_GROUPS;
}

#endif
