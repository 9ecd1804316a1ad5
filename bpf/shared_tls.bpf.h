/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#ifndef BYSYSCALL_SHARED_TLS_BPF_H
#define BYSYSCALL_SHARED_TLS_BPF_H

#include "kernel.h"

__hidden int tls_doubt_existing_tasks(void);
__hidden bool tls_is_private(const struct task_struct *task, __u64 thread_pointer);
__hidden int tls_return(const struct task_struct *task);
__hidden int tls_lend(const struct task_struct *parent, const struct task_struct *child,
		      __u64 thread_pointer);

#endif
