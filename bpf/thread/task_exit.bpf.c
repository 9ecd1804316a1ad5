// SPDX-License-Identifier: MIT OR GPL-2.0
/* A task leaves its address space, by exec or by exit. */
#include "task_exit.bpf.h"

#include "calls/cputime.bpf.h"
#include "calls/paths.bpf.h"
#include "seccomp/filters.bpf.h"
#include "shared_tls.bpf.h"
#include "table/slots.bpf.h"

/* Tells the process's children that they may be about to get a new parent. */
__hidden int task_count_exit(const struct task_struct *task)
{
	__u32 *exits = exit_counter(HOST_TABLE, task->tgid);
	struct place place;

	if (exits)
		ordered_increment(exits);
	exits = tenant_place(task, &place) ? exit_counter(place.table, place.tgid) : NULL;
	if (exits)
		ordered_increment(exits);
	return 0;
}

/* Removes the task from every subsystem that may have recorded it. Twice does no harm. */
__hidden int task_release(const struct task_struct *task)
{
	if (may_hold_slots(task)) {
		tls_owner_release(task);
		slot_release(task);
	}
	child_waiter_remove(task);
	filter_forget(task);
	return mounter_remove(task);
}
