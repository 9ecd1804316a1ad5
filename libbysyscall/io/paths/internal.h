/* SPDX-License-Identifier: MIT */
/* What the files of the paths mode share. */
/*
 * What could evade a watch, and why it does not:
 *
 * - The hook runs before the change shows. A watch reads the cell, and then refuses a locked inode.
 * - A second write in one tick sets no time. It does once the time has been queried, which the
 *   watch checks.
 * - A store through a mapping sets the time with no lock, and a change that loses that race runs no
 *   hook. Nor does an NFS client's delegated write. A shared mapping or a lease ends the watch, and
 *   no new one is given.
 * - An overlay's inodes come and go. The layers' are watched, and for a lower one also the upper
 *   folder that its copy-up would change.
 * - A syscall that is newer than syscall_classes.c counts as every kind of change.
 * - A mount changes no inode. Its capability check advances a cell that every answer has.
 *
 * So that tenants do not see each other, a cell advances only in a table that has watched it, and a
 * change forgets its watchers.
 */
#ifndef BYSYSCALL_IO_PATHS_INTERNAL_H
#define BYSYSCALL_IO_PATHS_INTERNAL_H

#include "abi/inode_watch.h"
#include "core/connect/thread.h"
#include "paths.h"

#pragma GCC visibility push(hidden)

/* Longer paths and answers, and paths through more inodes, go to the kernel. */
#define LONGEST_PATH 256
#define LONGEST_ANSWER 256
#define MOST_DEPENDENCIES 32

/* An answer is true while none of these has changed. */
struct dependencies {
	/* The thread's enrolment, which ends when its credentials or namespaces change. */
	const struct slot *slot;
	uint64_t key;
	const __u32 *cells;
	/* If the lookup starts from a descriptor. */
	const __u64 *descriptor_cells;
	struct watch descriptor;
	unsigned int count;
	struct watched_cell watched[MOST_DEPENDENCIES];
};

struct answer {
	long result;
	size_t size;
	uint64_t bytes[LONGEST_ANSWER / sizeof(uint64_t)];
};

/* Why an answer cannot be kept. If it is lasting, another try is unlikely to do better. */
struct obstacle {
	const char *reason;
	bool is_lasting;
};

extern const struct obstacle watch_obstacles[WATCH_RESULTS];

/* walk.c: watches every inode that the lookup passes, and describes the last. */
struct walk_end {
	unsigned int traits;
	enum watch_result status;
	bool is_missing; /* the lookup fails at the last */
	uint64_t place;
};

struct obstacle walk_path(struct dependencies *deps, int fd, const char *path, bool follows,
			  struct walk_end *end);

/* learn.c: asks the kernel afresh, under watch. Call it with signals deferred. */
struct obstacle learn(const struct attempt *attempt, struct dependencies *deps,
		      struct answer *answer);
/* Whether it says the same now, apart from the two fields that may lag. */
bool kernel_agrees(const struct attempt *attempt, struct answer kept);

#pragma GCC visibility pop

#endif
