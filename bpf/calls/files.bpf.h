/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The files group: tells the read mode when a descriptor stops naming the file that it mapped. */
#ifndef BYSYSCALL_FILES_BPF_H
#define BYSYSCALL_FILES_BPF_H

#include <linux/io_uring.h>

#include "abi/layout.h"
#include "settings.bpf.h"

#define FAULT_SIGNALS (1ULL << (SIGBUS - 1) | 1ULL << (SIGSEGV - 1))
#define EVERY_DESCRIPTOR (~0ULL)

__hidden int files_watch(struct slot *slot, __u32 table, __u32 fd, struct watch *watch);
__hidden int files_check(__u64 fd);
__hidden int files_end_all_watches(void);
__hidden int files_disable_thread(void);
__hidden int files_marks_changed(void);
/* io_uring may change the current task's descriptors, from now on. */
__hidden int files_note_ring(void);
/* The task has a new descriptor table, perhaps at the address of such a one. */
__hidden int files_forget_ring(const struct task_struct *task);

/* Whether a request is known to neither close a descriptor nor make one. */
static __always_inline bool ring_keeps_descriptors(__u8 opcode)
{
	return opcode <= IORING_OP_LINKAT && opcode != IORING_OP_CLOSE &&
	       opcode != IORING_OP_OPENAT && opcode != IORING_OP_OPENAT2 &&
	       opcode != IORING_OP_ACCEPT && opcode != IORING_OP_RECVMSG;
}

/*
 * Call this after fcntl(). O_DIRECT belongs to the open file, which any process may share, so
 * setting it ends every watch. Programs rarely set it after open().
 */
static __always_inline int files_check_flags(__u64 command, __u64 flags)
{
	if ((__u32)command == F_SETFL && (flags & settings.o_direct))
		files_end_all_watches();
	return 0;
}

/* Reading a mapping can fault, and the kernel kills a thread that has blocked the signal. */
static __always_inline bool blocks_faults(const struct task_struct *task)
{
	return task->blocked.sig[0] & FAULT_SIGNALS;
}

#endif
