/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The cells by which the paths group tells each table of a change. */
#ifndef BYSYSCALL_INODE_CELLS_BPF_H
#define BYSYSCALL_INODE_CELLS_BPF_H

#include "abi/inode_watch.h"
#include "settings.bpf.h"

static __always_inline __u32 cell_for(__u64 first, __u64 second)
{
	return (__u32)(keyed_hash(first, second) >> 32) % INODE_CELLS ?: 1;
}

/* By number, because an inode that is evicted comes back at another address. */
static __always_inline __u32 cell_of_inode(const struct inode *inode)
{
	return cell_for(BPF_CORE_READ(inode, i_ino), BPF_CORE_READ(inode, i_sb, s_dev));
}

__hidden bool cell_watch(struct watched_cell *watched, __u32 table, __u32 index);
/* The caller has passed a barrier since its change began, which pairs with that of a watch. */
__hidden int cell_advance(__u32 index);
/* The same, with the barrier. */
__hidden int cell_advance_ordered(__u32 index);

/* Whether one of the cell's inodes has ever had a lease. */
__hidden int cell_note_lease(__u32 index);
__hidden bool cell_has_had_lease(__u32 index);

#endif
