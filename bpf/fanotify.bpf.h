/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#ifndef BYSYSCALL_FANOTIFY_BPF_H
#define BYSYSCALL_FANOTIFY_BPF_H

#include "kernel.h"

__hidden bool fanotify_may_deny(const struct file *file);
__hidden bool fanotify_marks_a_parent(const struct dentry *one, const struct dentry *other);

/* The type came with pre-content events, as the rule did. */
static __always_inline bool is_decided_at_open(void)
{
	return bpf_core_field_exists(struct file_range, path);
}

static __always_inline bool marks_matter(void)
{
	return bpf_core_field_exists(struct inode, i_fsnotify_mask) && !is_decided_at_open();
}

#endif
