/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Tasks that run on another task's TLS, as a child of vfork() does. */
#ifndef BYSYSCALL_SHARED_TLS_BPF_H
#define BYSYSCALL_SHARED_TLS_BPF_H

#include "kernel.h"

__hidden int shared_tls_recheck_existing(void);
__hidden bool tls_is_private(const struct task_struct *task, __u64 thread_pointer);
__hidden int shared_tls_leave(const struct task_struct *task);
__hidden int shared_tls_join(const struct task_struct *parent, const struct task_struct *child,
			     __u64 thread_pointer);

#endif
