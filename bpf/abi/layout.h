/* SPDX-License-Identifier: MIT */
/*
 * The table that the BPF programs write and the library reads, and the call by which a thread gets
 * its slot in it. docs/internals.md says why the protocol is free of races.
 *
 * Any change here, in connect.h or in common/required_syscalls.h needs a new LAYOUT_VERSION. It is
 * part of the published names, so a library never opens a layout that it does not know.
 */
#ifndef BYSYSCALL_LAYOUT_H
#define BYSYSCALL_LAYOUT_H

#include <linux/types.h>

#include "needs.h"

#define LAYOUT_VERSION "2"

enum call_group {
	GROUP_PID = 1 << 0,
	GROUP_CREDS = 1 << 1,
	GROUP_CPUTIME = 1 << 2,
	GROUP_FILES = 1 << 3,
	GROUP_PATHS = 1 << 4,
	GROUP_RANDOM = 1 << 5, /* every daemon serves it, since it takes only a valid slot */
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

/* A generation advances by one when the slot is revoked, and by this when it loses its owner. */
#define NEXT_OWNER (1 << 24)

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
	__u32 refused;	/* needs, by the thread's filters. NEED_ENROL is for its whole process. */
	struct id_set uid;
	struct id_set gid;
	__u32 interruptions; /* it has left its CPU or lost a need, or its clocks may have jumped */
	__u32 descriptor_table; /* a hash of it, or zero if the thread may not read mappings */
} __attribute__((aligned(64)));

/* What the threads of a process do. */
struct activity {
	__u32 events;	     /* context switches and waits for children, while it has a slot */
	__u32 child_waiters; /* live threads that may reap a child without any hook running */
};

/* Advanced whenever every watch must be made again. The other cells hold fingerprints. */
#define CELL_WATCH_GENERATION 0
#define WATCHABLE_DESCRIPTORS 4096
#define NO_WATCH (-1)

enum descriptor_obstacle {
	DESCRIPTOR_IS_FINE,
	DESCRIPTOR_IS_TOO_HIGH,
	DESCRIPTOR_IS_UNREADABLE,
	DESCRIPTOR_IS_DIRECT,
	DESCRIPTOR_HAS_LISTENER,
	DESCRIPTOR_IS_IN_RINGS_REACH,
	DESCRIPTOR_THREAD_BLOCKS_FAULTS,
	DESCRIPTOR_OBSTACLES
};

/* For this thread, a descriptor names the same file while the table still holds these values. */
struct watch {
	__u32 cell;
	union {
		__u32 table;
		__u32 obstacle; /* if there is no fingerprint */
	};
	__u64 fingerprint, watch_generation;
};

/*
 * A thread enrols by waiting for a child that cannot exist, with a request as the fifth argument.
 * That takes no path, descriptor or privilege. The hook on waits leaves the reply in a reply cell.
 */
#define ENROL_PID 0x7b75ca12

struct enrol_request {
	__u64 key[2], reply_cell; /* random, secret, and used once */
	__u64 password;		  /* the table's */
	/* A handler may fork with the key drawn. That wipes this word, and then no reply comes. */
	__u64 epoch_address, epoch;
	__u64 thread_pointer;
	__u32 wanted;	    /* the needs to check its filters against */
	__s32 watched_fd;   /* or NO_WATCH */
	__u32 is_tls_owner; /* it finds its slot by its thread pointer, not in its TLS */
};

enum enrol_result {
	ENROL_OK,
	ENROL_STOPPED,
	ENROL_FULL,
	ENROL_SHARED_TLS,
	ENROL_EMULATED,
	ENROL_BUSY,
};

struct enrol_reply {
	__u64 generation;
	__u32 result, slot, pid, tid;
	__u32 parent_exits;		/* the counter's value when ppid was read */
	__u16 parent_counter, activity; /* indexes */
	__u32 found_a_wait; /* a thread waits for a child, perhaps unseen by the hooks */
	__u32 is_traced;
	struct watch watch;
};

struct tagged_reply {
	union {
		struct enrol_reply reply;
		__u64 words[sizeof(struct enrol_reply) / sizeof(__u64)];
	};
	__u64 tag;
};

/* Anyone's call can overwrite a reply cell. Without the key, nobody can make a reply pass for ours.
 */
static inline __u64 reply_tag(const struct tagged_reply *tagged, const __u64 key[2])
{
	__u64 tag = key[0];

	for (unsigned int i = 0; i < sizeof(tagged->words) / sizeof(__u64); i++) {
		tag = (tag + tagged->words[i]) * (key[1] | 1);
		tag ^= tag >> 32;
	}
	return tag;
}

/* A table is a BPF array of chunks. Its arrays are indexed by hashes: a collision costs a miss. */
#define CHUNK_SIZE 65536
#define CHUNK_SLOTS (CHUNK_SIZE / sizeof(struct slot))
#define MAX_SLOTS 262144
#define REPLY_CELLS 128
#define FORK_GROUPS 4096
#define EXIT_COUNTERS 8192
#define ACTIVITIES 4096
#define DESCRIPTOR_CELLS 8192
#define INODE_CELLS 16384

enum table_state {
	TABLE_UNUSED, /* nobody maps it */
	TABLE_OPEN,
	TABLE_CLOSED, /* no hook keeps it true, but the next daemon will */
};

/* A pid namespace just below the daemon's, with all that are nested in it. */
struct tenant {
	__u64 inode, birth; /* an inode number is reused, but not with the same first process */
};

/*
 * A filter may kill a thread for enrolling, so the thread must learn of one with no syscall. A
 * process and its forked descendants, until they exec, are a fork group. Before such a filter takes
 * effect, the hook counts the process in its group, sets NEED_ENROL in its slots, and advances the
 * filter epoch. A process counts this much if another shares its memory, and so its slots.
 */
#define SHARED_MEMORY_STEP (1 << 16)

struct table_header {
	__u32 state;
	__u32 unseen; /* tasks that could add a filter unseen just now */
	__u32 filter_epoch;
	__u32 groups;
	__u32 owner;	/* the user whom it counts against */
	__u64 password; /* of the host's table: it shows that the caller may be served */
	__u64 reset_time;
	struct tenant tenant;
	struct tagged_reply replies[REPLY_CELLS];
	__u32 filtered[FORK_GROUPS]; /* live processes that must not enrol */
	__u64 taken_slots[MAX_SLOTS / 64];
};

struct process_counters {
	__u32 exits[EXIT_COUNTERS]; /* of threads */
	struct activity activities[ACTIVITIES];
};

struct table {
	struct table_header header;
	struct process_counters processes __attribute__((aligned(CHUNK_SIZE)));
	__u64 descriptors[DESCRIPTOR_CELLS];
	__u32 inodes[INODE_CELLS];
	struct slot slots[];
};

_Static_assert(sizeof(struct table) == 4UL * CHUNK_SIZE, "each part is a chunk");

#ifndef __bpf__
/*
 * Loads a word that must be checked against slot_generation() afterwards. The acquire keeps the
 * two loads in order, and pairs with the atomic add in slot_revoke() and in enrolment.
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
