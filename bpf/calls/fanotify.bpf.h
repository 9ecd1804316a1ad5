/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Whether a fanotify listener could deny a read. The files group must not bypass such a read. */
#ifndef BYSYSCALL_FANOTIFY_BPF_H
#define BYSYSCALL_FANOTIFY_BPF_H

#include "kernel.h"

__hidden bool fanotify_may_deny(const struct file *file);
__hidden bool fanotify_marks_a_parent(const struct dentry *one, const struct dentry *other);

/* True from Linux 6.14, which added struct file_range along with this rule. */
static __always_inline bool fanotify_decides_at_open(void)
{
	return bpf_core_field_exists(struct file_range, path);
}

static __always_inline bool fanotify_checks_each_read(void)
{
	return bpf_core_field_exists(struct inode, i_fsnotify_mask) && !fanotify_decides_at_open();
}

#endif
