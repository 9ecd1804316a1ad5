/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#ifndef BYSYSCALL_FILTERS_BPF_H
#define BYSYSCALL_FILTERS_BPF_H

#include "kernel.h"

__hidden int filter_announce(const struct task_struct *task);
__hidden bool filter_is_coming(const struct task_struct *task);
__hidden int filter_forget(const struct task_struct *task);

#endif
