/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#ifndef BYSYSCALL_FILES_BPF_H
#define BYSYSCALL_FILES_BPF_H

#include "layout.h"
#include "settings.bpf.h"

#define FAULTS (1ULL << (SIGBUS - 1) | 1ULL << (SIGSEGV - 1))
#define EVERY_DESCRIPTOR (~0ULL)

__hidden int descriptors_watch(struct slot *slot, const struct task_struct *task,
			       struct enrolment *call);
__hidden int descriptors_check(__u64 fd);
__hidden int descriptors_doubt_all(void);
__hidden int descriptors_bar_thread(void);
__hidden int fanotify_marks_changed(void);

/* O_DIRECT belongs to the open file, which any process may share. It is rarely set this late. */
static __always_inline int descriptors_check_flags(__u64 command, __u64 flags)
{
	if ((__u32)command == F_SETFL && (flags & settings.o_direct))
		descriptors_doubt_all();
	return 0;
}

/* Reading a mapping can fault, and a fault that is blocked kills. */
static __always_inline bool blocks_faults(const struct task_struct *task)
{
	return task->blocked.sig[0] & FAULTS;
}

#endif
