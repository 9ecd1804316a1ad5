/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#ifndef BYSYSCALL_IDENTITY_BPF_H
#define BYSYSCALL_IDENTITY_BPF_H

#include "kernel.h"
#include "layout.h"

/* A pid namespace, and its depth. */
struct viewpoint {
	const struct pid_namespace *ns;
	__u32 level;
};

__hidden int viewpoint_of(const struct task_struct *task, struct viewpoint *from);
__hidden __u32 process_id(const struct task_struct *task, const struct viewpoint *from);
__hidden __u32 thread_id(const struct task_struct *task, const struct viewpoint *from);
__hidden int fill_ppid(struct slot *slot, const struct task_struct *task,
		       const struct task_struct *parent, const struct viewpoint *own);
__hidden int fill_creds(struct slot *slot, const struct task_struct *task);

#endif
