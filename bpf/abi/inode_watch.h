/* SPDX-License-Identifier: MIT */
/*
 * How the paths mode learns that an inode has changed. docs/internals.md has the design.
 *
 * A client reads a struct inode_watch from WATCH_PIN, as it would a query. The reply names cells
 * of its table, with their values. While they keep those, nothing has changed.
 */
#ifndef BYSYSCALL_INODE_WATCH_H
#define BYSYSCALL_INODE_WATCH_H

#include "connect.h"

#define WATCH_PIN QUERY_DIR "/watch-v" LAYOUT_VERSION
#define WATCH_MAGIC 0xb75ca1102

/* For a mount, and for whatever the hooks may have missed. Inodes share the others, by a hash. */
#define CELL_EVERYTHING 0

struct watched_cell {
	__u32 index, value;
};

enum watch_result {
	WATCH_OK,
	WATCH_BUSY, /* a change is under way, or may have been missed */
	WATCH_FOREIGN_FILE_SYSTEM,
	WATCH_ENCRYPTED,
	WATCH_INDEXED,
	WATCH_MIXED_IDS,
	WATCH_UNMAPPED_IDS,
	WATCH_BLIND_TO_CHDIR,
	/* These concern only its status. */
	WATCH_SPECIAL_FILE,
	WATCH_COARSE_TIMES,
	WATCH_MAPPED,
	WATCH_LEASED,
	WATCH_UNSTABLE_NUMBER,
	WATCH_RESULTS
};

enum inode_trait {
	INODE_IS_LINK = 1 << 0,
	INODE_HAS_EXACT_WRITABILITY = 1 << 1,
};

struct inode_watch {
	/* Request */
	__u64 magic;
	__s32 fd; /* or AT_FDCWD */
	/* Reply */
	__u32 result; /* whether the cells vouch for its permissions, and the names in it */
	__u32 status; /* the same for its status */
	__u32 traits;
	struct watched_cell everything, inode;
	/* For AT_FDCWD, and for an overlay's lower layers. Otherwise these repeat the first. */
	struct watched_cell folder, copy_up;
	/* Hashes, to tell whether two descriptors have the same mount, or the same name in it. */
	__u64 mount, place;
};

#endif
