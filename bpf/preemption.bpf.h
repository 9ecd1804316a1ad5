/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Keeps answers true while the kernel skips a hook, because a task was preempted inside it. */
#ifndef BYSYSCALL_PREEMPTION_BPF_H
#define BYSYSCALL_PREEMPTION_BPF_H

#include "kernel.h"

__hidden int preemption_track(bool preempted, const struct task_struct *prev,
			      const struct task_struct *next);
__hidden bool hooks_may_be_skipped(void);

#endif
