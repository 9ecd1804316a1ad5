/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Tasks that run on another task's TLS, as a child of vfork() does. */
#ifndef BYSYSCALL_SHARED_TLS_BPF_H
#define BYSYSCALL_SHARED_TLS_BPF_H

#include "table/slots.bpf.h"

__hidden bool tls_is_private(const struct task_struct *task, __u64 thread_pointer);
__hidden int tls_note_clone(const struct task_struct *parent, const struct task_struct *child,
			    __u64 flags);
/* For a thread that may have made a sharer while no hook looked. */
__hidden int tls_suspect(const struct task_struct *task);
/* For each thread that is older than the hooks. */
__hidden int tls_recount(const struct task_struct *task);

/* For a holder that finds its slot by its thread pointer. */
__hidden enum enrol_result tls_owner_claim(const struct task_struct *task, struct holder *holder);
__hidden int tls_owner_release(const struct task_struct *task);

#endif
