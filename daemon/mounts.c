// SPDX-License-Identifier: MIT
/*
 * The two BPF file systems. systemd mounts /sys/fs/bpf for root alone, so clients get one of their
 * own.
 */
#include <errno.h>
#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "command.h"
#include "instance.h"

static bool mounted_bpf_fs;

bool is_bpffs(const char *path)
{
	struct statfs fs;

	return !statfs(path, &fs) && (unsigned int)fs.f_type == BPF_FS_MAGIC;
}

static int mount_bpffs(const char *path, const char *options)
{
	if (mount("bpf", path, "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, options))
		return fail("cannot mount a BPF file system on %s: %m; this needs CAP_SYS_ADMIN",
			    path);
	return 0;
}

int mounts_prepare(void)
{
	if (!is_bpffs(BPF_FS)) {
		if (mount_bpffs(BPF_FS, "mode=0700"))
			return -1;
		mounted_bpf_fs = true;
	}
	/* A restart keeps this mount, for the containers that have bound it. */
	if (is_bpffs(PUBLIC_DIR))
		return 0;
	if (mkdir(PUBLIC_DIR, 0755) && errno != EEXIST)
		return fail("cannot create " PUBLIC_DIR ": %m; /run must be writable");
	return mount_bpffs(PUBLIC_DIR, "mode=0755");
}

/* /sys/fs/bpf stays, since others may have pinned things there by now. */
int mounts_remove(void)
{
	if (is_bpffs(PUBLIC_DIR) && umount2(PUBLIC_DIR, MNT_DETACH | UMOUNT_NOFOLLOW))
		return fail("cannot unmount " PUBLIC_DIR ": %m; this needs CAP_SYS_ADMIN");
	rmdir(PUBLIC_DIR);
	return 0;
}

/* After a start that failed. */
void mounts_undo(void)
{
	mounts_remove();
	if (mounted_bpf_fs)
		umount2(BPF_FS, 0);
}
