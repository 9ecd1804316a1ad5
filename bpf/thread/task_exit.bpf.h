/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Cleaning up after a task that execs or exits. */
#ifndef BYSYSCALL_TASK_EXIT_BPF_H
#define BYSYSCALL_TASK_EXIT_BPF_H

#include "kernel.h"

__hidden int task_count_exit(const struct task_struct *task);
__hidden int task_release(const struct task_struct *task);

#endif
