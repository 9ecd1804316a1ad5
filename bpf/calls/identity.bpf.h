/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The pid and creds groups. The profiler links them too. */
#ifndef BYSYSCALL_IDENTITY_BPF_H
#define BYSYSCALL_IDENTITY_BPF_H

#include "abi/control.h"
#include "kernel.h"

/* Gives the namespace at this depth of those that see the pid, and returns its number there. */
__hidden __u32 pid_ns_at(const struct pid *pid, __u32 level, struct pid_ns *from);
__hidden int pid_ns_of(const struct task_struct *task, struct pid_ns *from);
__hidden __u32 process_id(const struct task_struct *task, const struct pid_ns *from);
__hidden __u32 thread_id(const struct task_struct *task, const struct pid_ns *from);
__hidden int fill_ppid(struct slot *slot, const struct task_struct *task,
		       const struct task_struct *parent, const struct pid_ns *own);
__hidden int fill_creds(struct slot *slot, const struct task_struct *task, bool only_if_equal);

#endif
