// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * A fanotify listener can deny a read, but never hears of a copy from a mapping. From Linux 6.14
 * the kernel decides at open whether a file will ask listeners. Before that it looks for marks at
 * every read, so a new mark or a new parent directory must end the watch.
 */
#include "fanotify.bpf.h"

#define READ_PERMISSIONS (FS_ACCESS_PERM | FS_PRE_ACCESS)

static __u32 parents_marks(const struct dentry *dentry)
{
	return BPF_CORE_READ(dentry, d_parent, d_inode, i_fsnotify_mask);
}

static __u32 marks_on(const struct file *file)
{
	const struct mount *mount =
		(void *)BPF_CORE_READ(file, f_path.mnt) - bpf_core_field_offset(struct mount, mnt);
	const struct inode *inode = BPF_CORE_READ(file, f_inode);

	return BPF_CORE_READ(inode, i_fsnotify_mask) | BPF_CORE_READ(inode, i_sb, s_fsnotify_mask) |
	       BPF_CORE_READ(mount, mnt_fsnotify_mask) |
	       parents_marks(BPF_CORE_READ(file, f_path.dentry));
}

__hidden bool fanotify_may_deny(const struct file *file)
{
	__u32 mode;

	if (!fanotify_decides_at_open())
		return fanotify_checks_each_read() && (marks_on(file) & READ_PERMISSIONS);
	/* Either bit alone silences both events. Together they leave one on. */
	mode = BPF_CORE_READ(file, f_mode);
	return !(mode & FMODE_NONOTIFY) == !(mode & FMODE_NONOTIFY_PERM);
}

__hidden bool fanotify_marks_a_parent(const struct dentry *one, const struct dentry *other)
{
	return (parents_marks(one) | parents_marks(other)) & READ_PERMISSIONS;
}
