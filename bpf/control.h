/* SPDX-License-Identifier: MIT */
/* What the BPF programs share with the command. Clients see none of it. */
#ifndef BYSYSCALL_CONTROL_H
#define BYSYSCALL_CONTROL_H

#include <linux/types.h>

/* Who holds a slot. All zero while it is free. */
struct holder {
	__u32 tgid;
	__u32 visible_pid; /* in the pid namespace where the daemon was started, or 0 */
};

/* Syscalls are classed by the low bits of their number, which also drops the x32 bit. */
#define SYSCALL_CLASSES 512

enum syscall_class {
	SYSCALL_CHANGES_CALLER = 1 << 0,
	SYSCALL_FILTERS_THREADS = 1 << 1,
	SYSCALL_CLOSES_FIRST = 1 << 2,	      /* its first argument */
	SYSCALL_CHANGES_DESCRIPTORS = 1 << 3, /* other than the one that it returns */
	SYSCALL_SETS_FLAGS = 1 << 4,
	SYSCALL_UNSHARES = 1 << 5,
	SYSCALL_MASKS = 1 << 6,
	SYSCALL_CHANGES_MARKS = 1 << 7, /* which fanotify marks cover a file */
};

/* An entry holds the classes of the same number in the 32-bit table too, shifted left by this. */
#define SYSCALL_COMPAT_SHIFT 8

/* Fixed before the programs are loaded. */
struct settings {
	__u32 groups;
	__u32 slots;
	__u32 o_direct;
	__u16 syscall_classes[SYSCALL_CLASSES];
};

#endif
