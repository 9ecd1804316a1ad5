/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Which thread owns a TLS block, for clients that find their slot by the thread pointer. */
#ifndef BYSYSCALL_TLS_OWNERS_BPF_H
#define BYSYSCALL_TLS_OWNERS_BPF_H

#include "kernel.h"
#include "layout.h"

__hidden enum enrol_result tls_owner_claim(const struct task_struct *task, __u64 thread_pointer);
__hidden int tls_owner_revoke(const struct task_struct *child, __u64 thread_pointer);
__hidden int tls_owner_release(const struct task_struct *task);

#endif
