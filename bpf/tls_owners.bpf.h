/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#ifndef BYSYSCALL_TLS_OWNERS_BPF_H
#define BYSYSCALL_TLS_OWNERS_BPF_H

#include "kernel.h"
#include "layout.h"

__hidden enum enrol_result tenant_settle(const struct task_struct *task, __u64 thread_pointer);
__hidden int tenant_evict(const struct task_struct *newborn, __u64 thread_pointer);
__hidden int tenant_leave(const struct task_struct *task);

#endif
