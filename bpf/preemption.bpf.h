/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Keeps answers true while the kernel skips a hook, because a task was preempted inside it. */
#ifndef BYSYSCALL_PREEMPTION_BPF_H
#define BYSYSCALL_PREEMPTION_BPF_H

#include "control.h"
#include "kernel.h"

__hidden int preemption_track(bool preempted, struct task_struct *prev,
			      const struct task_struct *next);
__hidden bool hooks_may_be_skipped(void);

/* Tasks that were preempted in a hook, on all CPUs: a missed clone or exit affects them all. */
extern __hidden __u32 total_preempted;
extern struct calibration calibration;

/* Most context switches end here. */
static __always_inline bool preemption_needs_tracking(bool preempted)
{
	return preempted || READ_ONCE(total_preempted) || !READ_ONCE(calibration.is_done);
}

#endif
