/* SPDX-License-Identifier: MIT */
/* What the tests of the paths mode share. The kernel's own answers come by inline syscalls. */
#ifndef BYSYSCALL_TEST_PATHS_H
#define BYSYSCALL_TEST_PATHS_H

#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "../../support/test.h"

#define PATHS_MODE "LD_PRELOAD= bysyscall run --io paths --"
/* With files, every back end also sees chdir() and descriptors. */
#define ABSOLUTE .start = "--calls pid,creds,cputime,paths", .prefix = PATHS_MODE
#define RELATIVE .start = "--calls pid,creds,cputime,files,paths", .prefix = PATHS_MODE

/* Each case mounts its own file system here, and so cleans up by ending. */
#define TREE SCRATCH "/tree"

/* More than it takes to learn an answer, even after a few that did not pay. */
#define MANY 40000
#define STREAK 200

/* Nothing is served while anybody on the machine is mounting, so later tries take half a minute. */
static inline bool may_try_more(int calls)
{
	if (calls > 10 * STREAK)
		sys(SYS_nanosleep, &(struct timespec){ .tv_nsec = 20000000 }, NULL);
	return calls < 8 * MANY;
}

/* @condition, a right answer, holds every time, and soon takes no syscall. */
#define EXPECT_SERVED(condition)                                  \
	do {                                                      \
		unsigned int syscalls = 1;                        \
                                                                  \
		for (int tries = 0; syscalls; tries += STREAK) {  \
			struct spy_cell *spy;                     \
                                                                  \
			CHECK(may_try_more(tries) && #condition); \
			spy = spy_begin();                        \
			for (int i = 0; i < STREAK; i++)          \
				CHECK(condition);                 \
			syscalls = spy_end(spy);                  \
		}                                                 \
	} while (0)

#define EXPECT_UNSERVED(condition)                    \
	do {                                          \
		struct spy_cell *spy;                 \
                                                      \
		for (int i = 0; i < 10 * STREAK; i++) \
			CHECK(condition);             \
		spy = spy_begin();                    \
		for (int i = 0; i < STREAK; i++)      \
			CHECK(condition);             \
		CHECK_THAT(spy_end(spy), >=, STREAK); \
	} while (0)

static inline void put_file(const char *path, const char *text)
{
	const long fd = sys(SYS_openat, AT_FDCWD, path, O_WRONLY | O_CREAT | O_APPEND, 0644);

	CHECK_OK(fd);
	CHECK_EQ(sys(SYS_write, fd, text, strlen(text)), strlen(text));
	sys(SYS_close, fd);
}

static inline void mount_tree(void)
{
	CHECK_OK(unshare(CLONE_NEWNS));
	mkdir(TREE, 0755);
	CHECK_OK(mount("tree", TREE, "tmpfs", 0, "mode=755"));
}

static char disk_folder[] = "/var/tmp/bysyscall-XXXXXX";

static inline void remove_disk_folder(void)
{
	char command[64];

	umount2(TREE, MNT_DETACH);
	snprintf(command, sizeof(command), "rm -rf %s", disk_folder);
	CHECK_EQ(system(command), 0);
}

static inline void mount_tree_on_disk(void)
{
	struct statfs system = { .f_type = 0 };

	statfs("/var/tmp", &system);
	if (system.f_type != EXT4_SUPER_MAGIC && system.f_type != XFS_SUPER_MAGIC &&
	    system.f_type != BTRFS_SUPER_MAGIC)
		skip("/var/tmp is not on ext4, XFS or Btrfs");
	mount_tree();
	CHECK(mkdtemp(disk_folder) && !chmod(disk_folder, 0755) && !atexit(remove_disk_folder));
	CHECK_OK(mount(disk_folder, TREE, NULL, MS_BIND, NULL));
}

/* Covers @target with an overlay whose lower layer is a copy of it. */
static inline void mount_overlay(const char *target, const char *more_options)
{
	static int count;
	char layers[64], text[512];

	snprintf(layers, sizeof(layers), TREE "/layers-%d", count++);
	snprintf(text, sizeof(text), "mkdir -p %s/upper %s/work %s/lower && cp -a %s/. %s/lower",
		 layers, layers, layers, target, layers);
	CHECK_EQ(system(text), 0);
	snprintf(text, sizeof(text), "lowerdir=%s/lower,upperdir=%s/upper,workdir=%s/work,%s",
		 layers, layers, layers, more_options);
	if (mount("overlay", target, "overlay", 0, text))
		skip("the kernel has no overlayfs, or not with these options");
}

/* The two fields that may lag are left out. */
static inline bool is_same_status(struct stat first, struct stat second)
{
	first.st_atim = second.st_atim;
	first.st_blocks = second.st_blocks;
	return !memcmp(&first, &second, sizeof(first));
}

struct outcome {
	long result;
	struct stat status;
};

static inline struct outcome kernels_stat(int fd, const char *path, int flags)
{
	struct outcome outcome = { 0 };

	outcome.result = sys(SYS_newfstatat, fd, path, &outcome.status, flags);
	return outcome;
}

static inline bool stat_gives(int fd, const char *path, int flags, const struct outcome *expected)
{
	struct stat status;

	return fstatat(fd, path, &status, flags)
		       ? -errno == expected->result
		       : !expected->result && is_same_status(status, expected->status);
}

static inline bool access_gives(const char *path, int mode, int error)
{
	return (access(path, mode) ? errno : 0) == error;
}

static inline bool stat_fails(const char *path, int error)
{
	struct stat status;

	return stat(path, &status) && errno == error;
}

/* The answer is the kernel's of this moment, at once, and is then served. */
static inline void expect_stat_served(int fd, const char *path)
{
	const int flags = *path ? 0 : AT_EMPTY_PATH;
	struct stat first;
	/* Ours goes first, since the kernel's would mark the file's times as seen. */
	const long result = fstatat(fd, path, &first, flags) ? -errno : 0;
	const struct outcome expected = kernels_stat(fd, path, flags);

	CHECK_EQ(result, expected.result);
	CHECK(result || is_same_status(first, expected.status));
	EXPECT_SERVED(stat_gives(fd, path, flags, &expected));
}

#endif
