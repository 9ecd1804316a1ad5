// SPDX-License-Identifier: MIT OR GPL-2.0
#include "overlay.bpf.h"

#define DEEPEST_FOLDER 128

static const struct ovl_inode *overlay_of(const struct inode *inode)
{
	return (const void *)inode - bpf_core_field_offset(struct ovl_inode, vfs_inode);
}

static const struct inode *overlay_lower(const struct inode *inode)
{
	const struct ovl_inode *overlay = overlay_of(inode);
	const struct ovl_entry *layers = BPF_CORE_READ(overlay, oe);
	const struct ovl_path *top = (const void *)layers + bpf_core_type_size(struct ovl_entry);

	return BPF_CORE_READ(layers, __numlower) ? BPF_CORE_READ(top, dentry, d_inode) : NULL;
}

__hidden const struct inode *overlay_upper(const struct inode *inode)
{
	const struct ovl_inode *overlay = overlay_of(inode);

	return BPF_CORE_READ(overlay, __upperdentry, d_inode);
}

__hidden const struct inode *overlay_real(const struct inode *inode)
{
	return overlay_upper(inode) ?: overlay_lower(inode);
}

struct climb {
	const struct dentry *at;
	const struct inode *folder;
};

static long climb_up(__u32 step, struct climb *climb)
{
	const struct dentry *at = climb->at, *parent = BPF_CORE_READ(at, d_parent);

	climb->folder = overlay_upper(BPF_CORE_READ(parent, d_inode));
	if (climb->folder || parent == at)
		return 1;
	climb->at = parent;
	return 0;
}

__hidden bool overlay_find_copy_up(const struct dentry *dentry, struct copy_up *copy)
{
	struct climb climb = { dentry, NULL };

	bpf_loop(DEEPEST_FOLDER, climb_up, &climb, 0);
	dentry = climb.at;
	*copy = (struct copy_up){ BPF_CORE_READ(dentry, d_inode), climb.folder };
	return climb.folder || dentry == BPF_CORE_READ(dentry, d_inode, i_sb, s_root);
}

/* In this order, since the lock is let go after the upper inode is set. */
__hidden bool overlay_has_begun(const struct copy_up *copy)
{
	const struct ovl_inode *overlay = overlay_of(copy->first);
	__u32 barrier = 0;

	if (!bpf_core_field_exists(overlay->lock.owner) ||
	    BPF_CORE_READ(overlay, lock.owner.counter))
		return true;
	ordered_add(&barrier, 0);
	return overlay_upper(copy->first);
}

__hidden bool overlay_has_other_ways_in(const struct inode *inode)
{
	const struct ovl_fs *system = BPF_CORE_READ(inode, i_sb, s_fs_info);
	const struct inode *real = overlay_real(inode);

	return BPF_CORE_READ(system, config.index) &&
	       (BPF_CORE_READ(inode, i_mode) & S_IFMT) != S_IFDIR &&
	       (BPF_CORE_READ(real, i_nlink) > 1 || BPF_CORE_READ(system, config.nfs_export));
}

__hidden bool overlay_has_stable_number(const struct inode *inode)
{
	const struct ovl_fs *system = BPF_CORE_READ(inode, i_sb, s_fs_info);
	const __u32 type = BPF_CORE_READ(inode, i_mode) & S_IFMT;

	if (type != S_IFDIR && !(overlay_upper(inode) && overlay_lower(inode)))
		return true;
	/* With layers on several file systems, a folder or a copy may be numbered anew. */
	if (BPF_CORE_READ(system, xino_mode))
		return false;
	/* A copy keeps its origin's number only if an attribute can say which that is. */
	return type == S_IFDIR ||
	       (type == S_IFREG && !BPF_CORE_READ(system, nofh) && !BPF_CORE_READ(system, noxattr));
}
