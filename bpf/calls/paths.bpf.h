/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The paths group: tells clients when the answer to a lookup stops being true. */
#ifndef BYSYSCALL_PATHS_BPF_H
#define BYSYSCALL_PATHS_BPF_H

#include "abi/inode_watch.h"
#include "settings.bpf.h"

__hidden int paths_inode_changing(const struct inode *inode);
__hidden int paths_inode_leased(const struct inode *inode);
/* It has just been mapped shared, and nothing has been stored through that yet. */
__hidden int paths_file_mapped(const struct file *file);
__hidden int paths_folder_changed(const struct task_struct *task);
__hidden int paths_end_all_watches(void);
__hidden enum watch_result paths_watch(struct inode_watch *watch, __u32 table);

/* How many tasks may be in a call that changes mounts or a root. */
extern __hidden __u32 mounter_count;
/* Counts the task in or out, by the syscall that it is in. */
__hidden int mounter_check(struct task_struct *task);
__hidden int mounter_remove(const struct task_struct *task);

#endif
