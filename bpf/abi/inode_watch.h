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
	WATCH_BUSY, /* a change is under way */
	WATCH_FOREIGN_FILE_SYSTEM,
	WATCH_MIXED_IDS,
};

enum inode_trait {
	INODE_IS_FOLDER = 1 << 0,
	INODE_IS_LINK = 1 << 1,
	/* These say what else the cell vouches for, besides the names in a folder and permissions.
	 */
	INODE_HAS_EXACT_STATUS = 1 << 2,
	INODE_HAS_EXACT_WRITABILITY = 1 << 3,
	/* Its status will be exact once somebody has asked the kernel for its times. */
	INODE_NEEDS_QUERY = 1 << 4,
};

struct inode_watch {
	/* Request */
	__u64 magic;
	__s32 fd; /* or AT_FDCWD */
	/* Reply */
	__u32 result;
	__u32 traits;
	struct watched_cell everything, inode;
	/* For AT_FDCWD. Its index is CELL_EVERYTHING if the hooks cannot see a chdir(). */
	struct watched_cell folder;
	/* Hashes, to tell whether two descriptors have the same mount, or the same name in it. */
	__u64 mount, place;
};

#endif
