/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The pid and creds groups. The profiler links them too. */
#ifndef BYSYSCALL_IDENTITY_BPF_H
#define BYSYSCALL_IDENTITY_BPF_H

#include "kernel.h"
#include "layout.h"

/* A pid namespace, and how deeply it is nested. */
struct pid_ns {
	const struct pid_namespace *ns;
	__u32 level;
};

__hidden int pid_ns_of(const struct task_struct *task, struct pid_ns *from);
__hidden __u32 process_id(const struct task_struct *task, const struct pid_ns *from);
__hidden __u32 thread_id(const struct task_struct *task, const struct pid_ns *from);
__hidden int fill_ppid(struct slot *slot, const struct task_struct *task,
		       const struct task_struct *parent, const struct pid_ns *own);
__hidden int fill_creds(struct slot *slot, const struct task_struct *task, bool only_if_equal);

#endif
