/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#ifndef BYSYSCALL_FILTER_EVAL_BPF_H
#define BYSYSCALL_FILTER_EVAL_BPF_H

#include "settings.bpf.h"

/* For all the calls together, since nobody else's enrolment succeeds if we are preempted. */
#define STEPS_IN_A_SYSCALL 65536
/* Interrupts are off. */
#define STEPS_IN_A_SWITCH 4096

/*
 * Which of the wanted needs are refused by a struct seccomp_filter and those before it, or, if that
 * address is zero, by the program in the current task's memory.
 */
__noinline int filter_eval(__u64 filter, __u64 code, __u32 length, __u32 wanted, __u32 steps);

static __always_inline __u32 refusals_of_task(const struct task_struct *task, __u32 wanted,
					      __u32 steps)
{
	if (!has_seccomp_filter(task))
		return 0;
	return filter_eval((__u64)BPF_CORE_READ(task, seccomp.filter), 0, 0, wanted, steps);
}

#endif
