/* SPDX-License-Identifier: MIT */
/*
 * What the BPF programs share with the library, and how to read it.
 * docs/design.md says why the protocol is free of races.
 *
 * Any change here needs a new LAYOUT_VERSION. The version is part of the published names, so a
 * library never opens a layout that it does not know.
 */
#ifndef BYSYSCALL_LAYOUT_H
#define BYSYSCALL_LAYOUT_H

#include <linux/types.h>

#define LAYOUT_VERSION "1"

#define PUBLIC_DIR "/run/bysyscall"
#define PUBLIC_ENROL PUBLIC_DIR "/enrol-v" LAYOUT_VERSION
#define PUBLIC_FILTERED PUBLIC_DIR "/filtered-v" LAYOUT_VERSION
#define PUBLIC_TABLE PUBLIC_DIR "/table-v" LAYOUT_VERSION

enum call_group {
	GROUP_PID = 1 << 0,
	GROUP_CREDS = 1 << 1,
	GROUP_CPUTIME = 1 << 2,
	GROUP_FILES = 1 << 3,
};

/* Ids are stored plus one, so that zero means "ask the kernel". No task has the id -1. */
typedef __u32 stored_id;

#define ID_UNKNOWN 0
#define ID_STORE(id) ((stored_id)(id) + 1)
#define ID_LOAD(stored) ((stored)-1)

enum id_role {
	ID_REAL,
	ID_EFFECTIVE,
	ID_SAVED,
	ID_ROLES
};

/* Sixteen bytes, so that one instruction loads them, and no signal handler's set*id tears them. */
struct id_set {
	stored_id ids[ID_ROLES];
	__u32 all_known;
};

/*
 * One thread's ids, as its own namespaces see them.
 *
 * Only the owner writes ids, from inside one of its own syscalls. Anyone may revoke the slot, by
 * advancing the generation, which never goes back. A reader loads an id first and the generation
 * second, and believes the id only if the generation is the one that enrolment gave it.
 */
struct slot {
	__u64 generation;
	stored_id pid;
	stored_id tid;
	stored_id ppid; /* true while the parent's exit counter stands still */
	__u32 filtered; /* the process has installed a seccomp filter: do not call bpf() */
	struct id_set uid;
	struct id_set gid;
	__u32 interruptions;	/* the thread has left its CPU, or its clocks may have jumped */
	__u32 descriptor_table; /* a hash of it, or zero if the thread may not read mappings */
} __attribute__((aligned(64)));

/* What the threads of a process do, by a hash of its id. A collision costs a miss. */
struct activity {
	__u32 events;	     /* context switches and waits for children, while it has a slot */
	__u32 child_waiters; /* live threads that may reap a child without any hook running */
};

/* The table is an array of chunks. Clients map only those they need, at any page size. */
#define CHUNK_SIZE 65536
#define CHUNK_SLOTS (CHUNK_SIZE / sizeof(struct slot))
#define CHUNK_COUNTERS (CHUNK_SIZE / sizeof(__u32))
#define CHUNK_CELLS (CHUNK_SIZE / sizeof(__u64))
#define CHUNK_ACTIVITIES (CHUNK_SIZE / sizeof(struct activity))

union chunk {
	__u64 cells[CHUNK_CELLS];
	struct slot slots[CHUNK_SLOTS];
	struct activity activities[CHUNK_ACTIVITIES];
	/* Events, counted by a hash of the task's id. A collision costs a miss. */
	__u32 counters[CHUNK_COUNTERS];
};

enum chunk_index {
	CHUNK_EXITS, /* thread exits, by process */
	CHUNK_ACTIVITY,
	CHUNK_DESCRIPTORS,
	CHUNK_FIRST_SLOTS,
};

#define MAX_SLOTS 262144
#define MAX_CHUNKS (CHUNK_FIRST_SLOTS + MAX_SLOTS / CHUNK_SLOTS)

enum enrol_result {
	ENROL_OK,
	ENROL_STOPPED,
	ENROL_FULL,
	ENROL_SHARED_TLS,
	ENROL_FILTERED,
	ENROL_BUSY,
};

/* Advanced whenever every watch must be made again. The other cells hold fingerprints. */
#define CELL_WATCH_GENERATION 0
#define WATCHABLE_DESCRIPTORS 4096

/* For this thread, the descriptor names the same file while the table still holds these values. */
struct watch {
	__u32 is_wanted, fd; /* the request */
	__u32 cell, table;
	__u64 fingerprint, watch_generation;
};

/* The context of the enrolment program, which returns an enum enrol_result. */
struct enrolment {
	/* Request */
	__u64 thread_pointer;
	__u16 allow_seccomp;
	__u16 is_tls_owner; /* it finds its slot by its thread pointer, not in its TLS */
	/* Reply */
	__u32 groups;
	__u64 instance; /* a later start has a greater one */
	__u64 generation;
	__u32 slot;
	__u32 parent_counter; /* in CHUNK_EXITS */
	__u32 parent_exits;   /* its value when ppid was read */
	__u32 own_activity;   /* in CHUNK_ACTIVITY */
	__u32 found_a_wait;   /* a thread waits for a child, perhaps unseen by the hooks */
	__u32 pid;
	__u32 tid;
	struct watch watch;
};

#ifndef __bpf__
/*
 * Loads a word that must be checked against slot_generation() afterwards. The acquire keeps the
 * two loads in order, and pairs with the atomic add in slot_revoke() and in enrol().
 */
static inline __u32 table_load(const __u32 *word)
{
	return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

static inline __u64 slot_generation(const struct slot *slot)
{
	return __atomic_load_n(&slot->generation, __ATOMIC_RELAXED);
}
#endif

#endif
