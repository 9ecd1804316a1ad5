/* SPDX-License-Identifier: MIT */
/* What the BPF programs share with the command. Clients see none of it. */
#ifndef BYSYSCALL_CONTROL_H
#define BYSYSCALL_CONTROL_H

#include "layout.h"

/* The other tables are those of tenants, and have one chunk of slots each. */
#define HOST_TABLE 0
#define MAX_TABLES 256
#define MAX_FORMER_TABLES 512
#define TABLE_FLAGS (BPF_F_MMAPABLE | BPF_F_INNER_MAP) /* the former ones differ in size */
#define TENANT_CHUNKS (CHUNK_FIRST_SLOTS + 1)
#define TENANT_SLOTS ((__u32)CHUNK_SLOTS)
#define HOST_CHUNKS(slots) (CHUNK_FIRST_SLOTS + FIRST_TENANT_INDEX(slots) / TENANT_SLOTS)
/* With the paths group, each table has one more chunk after those. */
/* Among the holders, after so many slots of the host's. */
#define FIRST_TENANT_INDEX(slots) (((slots) + TENANT_SLOTS - 1) / TENANT_SLOTS * TENANT_SLOTS)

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
	SYSCALL_CHANGES_MARKS = 1 << 7,	   /* which fanotify marks cover a file */
	SYSCALL_CONTROLS_PROCESS = 1 << 8, /* prctl() */
	SYSCALL_CHANGES_RIGHTS = 1 << 9,   /* to files, other than by the ids that we serve */
	SYSCALL_MOUNTS = 1 << 10,	   /* or changes a root, which other tasks may share */
	SYSCALL_CHANGES_FOLDER = 1 << 11,
};

/* An entry holds the classes of the same number in the 32-bit table too, shifted left by this. */
#define SYSCALL_COMPAT_SHIFT 16

/* A pid namespace, and how deeply it is nested. */
struct pid_ns {
	const void *ns;
	__u32 level;
};

/* What the hook on context switches has learnt about itself. */
struct calibration {
	/* How far it disables migration. If not at all, tracepoints cannot be preempted. */
	__u32 own_depth;
	__u32 is_done; /* set by the command */
};

struct mark_key {
	__u64 words[2];
};

/* Fixed before the programs are loaded. */
struct settings {
	__u32 groups;
	__u32 slots;
	__u32 o_direct;
	/* The hooks run before a change of ids, and only if it takes a capability. */
	__u32 has_light_hooks;
	__u32 sees_filters, sees_chdir;
	__u32 tenants;
	__u64 doorbell_password;
	struct mark_key mark_key;
	__u32 syscall_classes[SYSCALL_CLASSES];
};

#endif
