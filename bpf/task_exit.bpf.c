// SPDX-License-Identifier: MIT OR GPL-2.0
/* A task leaves its address space, by exec or by exit. */
#include "internal.h"

/* Its children may be about to get a new parent. */
__hidden int count_exit(const struct task_struct *task)
{
	__u32 *exits = exit_counter(task->tgid);

	if (exits)
		ordered_increment(exits);
	return 0;
}

__hidden int forget_task(const struct task_struct *task)
{
	slot_release(task);
	tenant_leave(task);
	reaper_leave(task);
	return tls_return(task);
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
	return forget_task(task);
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
	count_exit(task);
	return forget_task(task);
}
