/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* A tenant is a pid namespace just below the daemon's, with all that are nested in it. */
#ifndef BYSYSCALL_TENANTS_BPF_H
#define BYSYSCALL_TENANTS_BPF_H

#include "identity.bpf.h"
#include "tables.bpf.h"

/* Where a process's events are counted. */
struct place {
	__u32 table;
	__u32 tgid;
};

extern __hidden struct pid_ns daemon_pid_ns;
extern __hidden __u32 tenants_ever;

/* Returns false if the process is in no tenant that has a table. */
__hidden bool tenant_place_of(const struct pid *process, struct place *place);

static __always_inline bool tenant_place(const struct task_struct *task, struct place *place)
{
	return READ_ONCE(tenants_ever) && task->thread_pid->level > daemon_pid_ns.level &&
	       tenant_place_of(task->signal->pids[PIDTYPE_TGID], place);
}

/* Tells the task's tenant from every other, under any daemon. Zero if it is in none. */
__hidden __u64 tenant_hash(const struct task_struct *task);
/* When the table was given to its tenant. */
__hidden __u64 tenant_instance(__u32 table);
/* The process's id in the table of a tenant that holds @member, or 0 if it is outside that. */
__hidden __u32 tenant_process_id(const struct task_struct *member, const struct task_struct *task);

/* Finds the task's table, or takes an idle one. The table stays its tenant's until tenant_put(). */
__hidden enum enrol_result tenant_get(const struct task_struct *task, __u32 *table);
__hidden int tenant_hold(__u32 table);
__hidden int tenant_put(__u32 table);

#endif
