/* SPDX-License-Identifier: MIT */
/* What the BPF programs share with the command. Clients see none of it. */
#ifndef BYSYSCALL_CONTROL_H
#define BYSYSCALL_CONTROL_H

#include "connect.h"

/* The other tables are those of tenants. */
#define HOST_TABLE 0
#define MAX_TABLES 4096
#define TENANT_SLOTS 4096

struct tls_key {
	__u64 mm, thread_pointer;
};

/* A task that holds a slot. */
struct holder {
	__u32 table, index;
	__u32 tgid;
	__u32 visible_pid; /* in the pid namespace where the daemon was started, or 0 */
	struct tls_key tls;
	__u32 is_traced, is_tls_owner;
};

/* The context of find_grant, which returns an enum enrol_result. */
struct grant {
	__u32 socket; /* the broker's descriptor, whose peer is asking */
	__u32 table;
	__u32 took_a_spare;
};

/* The context of count_spares. */
struct spare_count {
	__u32 lacking;	   /* how many tables to make */
	__u32 surplus;	   /* one that has been closed, to be removed, or HOST_TABLE */
	__u32 last_number; /* that a table may have */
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
	SYSCALL_CLONES = 1 << 12,
	SYSCALL_WAITS = 1 << 13,
	SYSCALL_MAPS = 1 << 14,
	SYSCALL_IS_UNKNOWN = 1 << 15,
};

/* An entry holds the classes of the same number in the 32-bit table too, shifted left by this. */
#define SYSCALL_COMPAT_SHIFT 16

/* A pid namespace, and how deeply it is nested. */
struct pid_ns {
	const void *ns;
	__u32 level;
};

/* Fixed before the programs are loaded. */
struct settings {
	__u32 groups, slots, tenants;
	__u32 o_direct, arch;
	/* The hooks run before a change of ids, and only if it takes a capability. */
	__u32 has_light_hooks;
	__u32 has_fentry, sees_chdir;
	__u64 password;
	__u64 hash_key[2]; /* lasts as long as the tables */
	__u32 required_count;
	struct call_pattern required_syscalls[MOST_REQUIRED_SYSCALLS];
	__u32 syscall_classes[SYSCALL_CLASSES];
};

#endif
