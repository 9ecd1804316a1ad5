/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#ifndef BYSYSCALL_OBSTACLES_H
#define BYSYSCALL_OBSTACLES_H

#include "kernel.h"

#include "abi/profile.h"

/* What the library would have found when the program started. */
struct origin {
	__u32 filter_count, obstacles;
};

/* confinement.bpf.c */
extern const volatile __u32 lenience; /* 1, or SURVEY_LENIENCE */
__hidden int obstacles_note_our_root(void);
__hidden int origin_at_exec(const struct task_struct *task, struct origin *origin);
__hidden int origin_guess(const struct task_struct *task, struct origin *origin);
__hidden __u32 obstacles_of(const struct task_struct *task, const struct origin *origin);
__hidden __u64 newest_filter(const struct task_struct *task);
__hidden int filters_copy(__u64 newest);

/* reads.bpf.c. The first returns what would keep this pread from a mapping. */
__hidden __u32 reads_count(const struct task_struct *task, const struct file *file,
			   const struct pt_regs *regs);
__hidden int reads_forget(const struct task_struct *task, __u32 fd);

/* connections.bpf.c */
__hidden int connections_note_our_pid_ns(void);
/* These return whether the local mode would serve this transfer. */
__hidden bool connections_count(const struct file *file, __u32 target);
__hidden bool connections_count_unix(const struct file *file, __u32 target, bool is_read);
/* Returns what would keep the socket modes from this socket. */
__hidden __u32 connections_note_user(const struct file *file, const struct task_struct *task);

#endif
