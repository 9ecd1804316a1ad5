// SPDX-License-Identifier: MIT
#include "syscall_classes.h"

#include "arch/arch.h"
#include "command.h"

#define NONE (-1)
#define OPEN_TREE_ATTR 467 /* from Linux 6.15, on every architecture */

/* Nobody has checked what the calls from this number up change, so they may change anything. */
#define FIRST_UNKNOWN 472
#define ANY_CHANGE                                                                               \
	(SYSCALL_IS_UNKNOWN | SYSCALL_CHANGES_CALLER | SYSCALL_CHANGES_RIGHTS | SYSCALL_MOUNTS | \
	 SYSCALL_CHANGES_DESCRIPTORS | SYSCALL_UNSHARES | SYSCALL_CHANGES_MARKS)

/*
 * The 32-bit numbers are i386's, which int $0x80 reaches from a 64-bit program. They have a
 * variant for 16-bit ids too. arm64 has no such door, and ignores them.
 */
static const struct {
	unsigned int class;
	int native, compat, compat16;
} syscalls[] = {
	{ SYSCALL_CHANGES_CALLER, SYS_setuid, 213, 23 },
	{ SYSCALL_CHANGES_CALLER, SYS_setgid, 214, 46 },
	{ SYSCALL_CHANGES_CALLER, SYS_setreuid, 203, 70 },
	{ SYSCALL_CHANGES_CALLER, SYS_setregid, 204, 71 },
	{ SYSCALL_CHANGES_CALLER, SYS_setresuid, 208, 164 },
	{ SYSCALL_CHANGES_CALLER, SYS_setresgid, 210, 170 },
	{ SYSCALL_CHANGES_CALLER, SYS_unshare, 310, NONE },
	{ SYSCALL_CHANGES_CALLER, SYS_setns, 346, NONE },
	{ SYSCALL_CONTROLS_PROCESS, SYS_prctl, 172, NONE },
	{ SYSCALL_CHANGES_RIGHTS, SYS_setfsuid, 215, 138 },
	{ SYSCALL_CHANGES_RIGHTS, SYS_setfsgid, 216, 139 },
	{ SYSCALL_CHANGES_RIGHTS, SYS_setgroups, 206, 81 },
	{ SYSCALL_CHANGES_RIGHTS, SYS_capset, 185, NONE },
	{ SYSCALL_MOUNTS, SYS_mount, 21, NONE },
	{ SYSCALL_MOUNTS, SYS_umount2, 52, 22 },
	{ SYSCALL_MOUNTS, SYS_pivot_root, 217, NONE },
	{ SYSCALL_MOUNTS, SYS_chroot, 61, NONE },
	{ SYSCALL_MOUNTS, SYS_move_mount, 429, NONE },
	{ SYSCALL_MOUNTS, SYS_fsconfig, 431, NONE },
	{ SYSCALL_MOUNTS, SYS_mount_setattr, 442, NONE },
	{ SYSCALL_MOUNTS, OPEN_TREE_ATTR, OPEN_TREE_ATTR, NONE },
	{ SYSCALL_MOUNTS, SYS_setns, 346, NONE },
	{ SYSCALL_CHANGES_FOLDER, SYS_chdir, 12, NONE },
	{ SYSCALL_CHANGES_FOLDER, SYS_fchdir, 133, NONE },
	{ SYSCALL_CLOSES_FIRST, SYS_close, 6, NONE },
	{ SYSCALL_CHANGES_DESCRIPTORS | SYSCALL_UNSHARES, SYS_close_range, 436, NONE },
	{ SYSCALL_CHANGES_DESCRIPTORS, SYS_recvmsg, 372, NONE },
	{ SYSCALL_CHANGES_DESCRIPTORS, SYS_recvmmsg, 337, NONE },
	{ SYSCALL_CHANGES_DESCRIPTORS, SYS_pipe2, 331, NONE },
	{ SYSCALL_CHANGES_DESCRIPTORS, SYS_socketpair, 360, NONE },
	{ SYSCALL_SETS_FLAGS, SYS_fcntl, 221, 55 },
	{ SYSCALL_UNSHARES, SYS_unshare, 310, NONE },
	{ SYSCALL_MASKS, SYS_rt_sigprocmask, 175, NONE },
	{ SYSCALL_CHANGES_MARKS, SYS_fanotify_mark, 339, NONE },
	{ SYSCALL_CHANGES_MARKS, SYS_renameat, 302, NONE },
	{ SYSCALL_CHANGES_MARKS, SYS_renameat2, 353, NONE },
#ifdef SYS_rename
	{ SYSCALL_CHANGES_MARKS, SYS_rename, 38, NONE },
#endif
	{ SYSCALL_CHANGES_MARKS, ARCH_COMPAT_FANOTIFY_MARK, NONE, NONE },
	{ SYSCALL_CLONES, SYS_clone, 120, NONE },
	{ SYSCALL_CLONES, SYS_clone3, 435, NONE },
	{ SYSCALL_WAITS, SYS_wait4, 114, 7 },
	{ SYSCALL_WAITS, SYS_waitid, 284, NONE },
	{ SYSCALL_MAPS, SYS_mmap, 192, NONE },
	{ SYSCALL_FILTERS_THREADS, SYS_seccomp, 354, NONE },
};

static void add_class(__u32 *classes, int number, unsigned int class)
{
	if (number != NONE)
		classes[number % SYSCALL_CLASSES] |= class;
}

void classify_syscalls(__u32 classes[SYSCALL_CLASSES])
{
	for (size_t i = 0; i < ARRAY_SIZE(syscalls); i++) {
		add_class(classes, syscalls[i].native, syscalls[i].class);
		add_class(classes, syscalls[i].compat, syscalls[i].class << SYSCALL_COMPAT_SHIFT);
		add_class(classes, syscalls[i].compat16, syscalls[i].class << SYSCALL_COMPAT_SHIFT);
	}
	/* The last entry is for -1, the number of a task that is in no syscall. */
	for (int number = FIRST_UNKNOWN; number < SYSCALL_CLASSES - 1; number++)
		classes[number] = ANY_CHANGE | (__u32)ANY_CHANGE << SYSCALL_COMPAT_SHIFT;
}
