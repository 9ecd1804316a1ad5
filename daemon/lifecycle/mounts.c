// SPDX-License-Identifier: MIT
/*
 * The BPF file systems. systemd mounts /sys/fs/bpf for root alone, so clients get one of their own.
 * Containers get a third, which shows nothing of the host.
 */
#include <errno.h>
#include <linux/magic.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "instance.h"

#define BPFFS_ROOT_INODE 1

static bool mounted_bpf_fs, mounted_broker_fs;

bool is_bpffs(const char *path)
{
	struct statfs fs;

	return !statfs(path, &fs) && (unsigned int)fs.f_type == BPF_FS_MAGIC;
}

/* A folder from inside a BPF file system, as a container is given. We mount only whole ones. */
static bool is_volume(const char *path)
{
	struct stat folder;

	return is_bpffs(path) && !stat(path, &folder) && folder.st_ino != BPFFS_ROOT_INODE;
}

static int mount_bpffs(const char *path, const char *options)
{
	if (mount("bpf", path, "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, options))
		return fail("cannot mount a BPF file system on %s: %m; this needs CAP_SYS_ADMIN",
			    path);
	return 0;
}

static int make_folder(const char *path, mode_t mode)
{
	if (mkdir(path, mode) ? errno != EEXIST : chmod(path, mode))
		return fail("cannot create %s: %m; /run must be writable", path);
	return 0;
}

/* Containers bind these folders, and would not see new ones. So only stop --unmount removes them.
 */
int mounts_prepare_broker(void)
{
	if (make_folder(BROKER_DIR, 0755) || make_folder(SOCKET_DIR, 0755) ||
	    make_folder(BROKER_FS, 0755))
		return -1;
	if (!is_bpffs(BROKER_FS)) {
		if (mount_bpffs(BROKER_FS, "mode=0755"))
			return -1;
		mounted_broker_fs = true;
	}
	return make_folder(QUERY_DIR, 0755) ?: make_folder(PRIVATE_DIR, 0700) ?: make_folder(TABLES_DIR, 0755);
}

int mounts_remove_broker(void)
{
	if (is_bpffs(BROKER_FS) && umount2(BROKER_FS, MNT_DETACH | UMOUNT_NOFOLLOW))
		return fail("cannot unmount " BROKER_FS ": %m; this needs CAP_SYS_ADMIN");
	unlink(BROKER_SOCKET);
	rmdir(BROKER_FS);
	rmdir(SOCKET_DIR);
	rmdir(BROKER_DIR);
	return 0;
}

int mounts_prepare(void)
{
	if (mounts_prepare_broker())
		return -1;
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
	if (is_volume(PUBLIC_DIR))
		return 0;
	if (is_bpffs(PUBLIC_DIR) && umount2(PUBLIC_DIR, MNT_DETACH | UMOUNT_NOFOLLOW))
		return fail("cannot unmount " PUBLIC_DIR ": %m; this needs CAP_SYS_ADMIN");
	rmdir(PUBLIC_DIR);
	return 0;
}

static int peel_down_to(__u64 device, int (*work)(void))
{
	struct stat top;

	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL))
		return fail("another mount covers the pins in " BPF_FS
			    ", and they are out of reach: %m; unmount it, and try again");
	while (!stat(BPF_FS, &top) && top.st_dev != device)
		if (umount2(BPF_FS, MNT_DETACH))
			return 0; /* it has been unmounted, and not covered */
	return work();
}

int mounts_uncover(__u64 device, int (*work)(void))
{
	int status = -1;
	pid_t child;

	signal(SIGCHLD, SIG_DFL);
	child = fork();
	if (!child)
		_exit(peel_down_to(device, work) ? EXIT_FAILURE : EXIT_SUCCESS);
	if (child < 0)
		return fail("cannot start a process: %m; free some memory");
	waitpid(child, &status, 0);
	return status ? -1 : 0;
}

/* After a start that failed. */
void mounts_undo(void)
{
	mounts_remove();
	if (mounted_broker_fs)
		mounts_remove_broker();
	if (mounted_bpf_fs)
		umount2(BPF_FS, 0);
}
