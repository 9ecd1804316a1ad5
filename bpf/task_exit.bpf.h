/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#ifndef BYSYSCALL_TASK_EXIT_BPF_H
#define BYSYSCALL_TASK_EXIT_BPF_H

#include "kernel.h"

__hidden int count_exit(const struct task_struct *task);
__hidden int forget_task(const struct task_struct *task);

#endif
