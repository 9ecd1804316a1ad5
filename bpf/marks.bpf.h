/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The daemon's side of marks.h. */
#ifndef BYSYSCALL_MARKS_BPF_H
#define BYSYSCALL_MARKS_BPF_H

#include "inquiry.h"
#include "kernel.h"

/* Before the task enrols in @table. */
__hidden int marks_describe(const struct task_struct *task, __u32 table, struct inquiry *reply);
/* The task is adding a filter, or has just added one. */
__hidden int marks_change(const struct task_struct *task);
/* After every slot has been revoked. */
__hidden int marks_retire(void);
/* For every task, and then once with NULL, after which clients believe the former tables. */
__hidden int marks_take_census(const struct task_struct *task);

#endif
