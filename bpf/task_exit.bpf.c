// SPDX-License-Identifier: MIT OR GPL-2.0
/* A task leaves its address space, by exec or by exit. */
#include "task_exit.bpf.h"

#include "cputime.bpf.h"
#include "shared_tls.bpf.h"
#include "slots.bpf.h"
#include "tls_owners.bpf.h"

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
