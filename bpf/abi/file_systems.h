/* SPDX-License-Identifier: MIT */
/* The file systems that the read and paths modes serve. */
#ifndef BYSYSCALL_FILE_SYSTEMS_H
#define BYSYSCALL_FILE_SYSTEMS_H

#include <linux/magic.h>

/*
 * A row says whether a mapping gives what a read would, and whether each change to an inode sets
 * its change time. The paths mode also serves an overlay of those.
 */
/* clang-format off */
#define FOR_EACH_FILE_SYSTEM(X) \
	X(EXT4_SUPER_MAGIC,	 1, 1) \
	X(XFS_SUPER_MAGIC,	 1, 1) \
	X(BTRFS_SUPER_MAGIC,	 1, 1) \
	X(TMPFS_MAGIC,		 1, 1) \
	X(F2FS_SUPER_MAGIC,	 1, 0)
/* clang-format on */

#define OR_SERVES_READS(number, reads, paths) || ((reads) && magic == (number))
#define OR_SERVES_PATHS(number, reads, paths) || ((paths) && magic == (number))

static inline int read_mode_serves(unsigned long magic)
{
	return 0 FOR_EACH_FILE_SYSTEM(OR_SERVES_READS);
}

static inline int paths_mode_serves(unsigned long magic)
{
	return 0 FOR_EACH_FILE_SYSTEM(OR_SERVES_PATHS);
}

#endif
