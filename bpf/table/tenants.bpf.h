/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Which tenant has which table. */
#ifndef BYSYSCALL_TENANTS_BPF_H
#define BYSYSCALL_TENANTS_BPF_H

#include "calls/identity.bpf.h"
#include "tables.bpf.h"

/* Where a process's events are counted. */
struct place {
	__u32 table;
	__u32 tgid;
};

extern __hidden struct pid_ns daemon_pid_ns;
/* No tenant has had a table above this one. */
extern __hidden __u32 last_table;

__hidden bool tenant_place_of(const struct pid *process, struct place *place);

/* Returns false if the process is in no tenant that has a table. */
static __always_inline bool tenant_place(const struct task_struct *task, struct place *place)
{
	return READ_ONCE(last_table) && task->thread_pid->level > daemon_pid_ns.level &&
	       tenant_place_of(task->signal->pids[PIDTYPE_TGID], place);
}

/* The process's id in the table of a tenant that holds @member, or 0 if it is outside that. */
__hidden __u32 tenant_process_id(const struct task_struct *member, const struct task_struct *task);

/* Keeps a table from changing hands until table_put(). Fails unless the task may use it. */
__hidden bool table_get(__u32 table, const struct task_struct *task);
__hidden int table_put(__u32 table);

/* Takes over the tables of the last daemon, and leaves them closed. */
__hidden int tenants_adopt(void);
__hidden int tenants_open(void);
/* Finds the table of a process below the daemon's namespace, or gives it a spare. */
__hidden enum enrol_result tenant_grant(const struct pid *process, struct grant *grant);
__hidden int tenants_count_spares(struct spare_count *spares);

#endif
