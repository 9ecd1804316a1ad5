/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* What lies behind a name in an overlay. Its own inodes come and go, so the layers' are watched. */
#ifndef BYSYSCALL_OVERLAY_BPF_H
#define BYSYSCALL_OVERLAY_BPF_H

#include <linux/magic.h>

#include "kernel.h"

/* The kernel has these types only while the module is loaded. */
static __always_inline bool is_overlay(const struct inode *inode)
{
	return bpf_core_field_exists(struct ovl_inode, oe) &&
	       BPF_CORE_READ(inode, i_sb, s_magic) == OVERLAYFS_SUPER_MAGIC;
}

/* Until it has been copied up, the first gives NULL, and the second its topmost lower inode. */
__hidden const struct inode *overlay_upper(const struct inode *inode);
__hidden const struct inode *overlay_real(const struct inode *inode);

/*
 * For a name that is only in a lower layer: the inode that must be copied up before it is, or its
 * own, and the upper folder which that will change. With no upper layer there is no such folder.
 */
struct copy_up {
	const struct inode *first, *folder;
};

__hidden bool overlay_find_copy_up(const struct dentry *dentry, struct copy_up *copy);
/* Whether that copy-up has begun. It sets no change time once it has changed the folder. */
__hidden bool overlay_has_begun(const struct copy_up *copy);
/* With an index, a file can be copied up or lose a link by another name, or by its handle. */
__hidden bool overlay_has_other_ways_in(const struct inode *inode);
/* Whether it would have the same number after an eviction. */
__hidden bool overlay_has_stable_number(const struct inode *inode);

#endif
