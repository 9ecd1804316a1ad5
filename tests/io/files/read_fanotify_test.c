// SPDX-License-Identifier: MIT
/* --io read returns nothing that a fanotify listener would deny. Only our own files are marked. */
#include <sys/fanotify.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "hot_file.h"

#ifndef FAN_PRE_ACCESS
#define FAN_PRE_ACCESS 0x100000
#endif

#define ROOT SCRATCH "/own"
#define FOLDER ROOT "/folder"
#define INSIDE FOLDER "/file"
#define OUTSIDE ROOT "/file"

/* Enough to map a file and to copy from it. */
#define WARMING_READS 4200

static const struct mark {
	const char *path;
	unsigned int flags;
	uint64_t events;
} on_inode = { INSIDE, 0, FAN_ACCESS_PERM },
  on_parent = { FOLDER, 0, FAN_ACCESS_PERM | FAN_EVENT_ON_CHILD },
  on_mount = { ROOT, FAN_MARK_MOUNT, FAN_ACCESS_PERM },
  on_file_system = { ROOT, FAN_MARK_FILESYSTEM, FAN_ACCESS_PERM };

static const struct mark *const every_mark[] = { &on_inode, &on_parent, &on_mount,
						 &on_file_system };

static int group;
static pid_t listener;

static void deny_everything(void)
{
	struct fanotify_event_metadata events[8];

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (read(group, events, sizeof(events)) > 0) {
		struct fanotify_response response = { events->fd, FAN_DENY };

		CHECK_OK(write(group, &response, sizeof(response)));
		close(events->fd);
	}
}

static void start_listener(const struct mark *mark)
{
	group = fanotify_init(FAN_CLASS_PRE_CONTENT, O_RDONLY);
	if (group < 0 ||
	    fanotify_mark(group, FAN_MARK_ADD | mark->flags, mark->events, AT_FDCWD, mark->path))
		skip("the kernel or the file system lacks these fanotify events");
	listener = start_fork(deny_everything);
}

static void stop_listener(void)
{
	kill(listener, SIGKILL);
	waitpid(listener, NULL, 0);
	close(group);
}

static void start_hot_in_own_mount(const char *path)
{
	mkdir(ROOT, 0700);
	CHECK_OK(unshare(CLONE_NEWNS));
	CHECK_OK(mount("tmpfs", ROOT, "tmpfs", 0, NULL));
	CHECK_OK(mkdir(FOLDER, 0700));
	fd = create(path);
	expect_hot();
}

static void expect_denied(int file)
{
	char buffer[64];

	for (int i = 0; i < WARMING_READS; i++)
		CHECK(pread(file, buffer, sizeof(buffer), 0) == -1 && errno == EPERM);
}

TEST(a_file_opened_under_a_fanotify_mark_is_never_served, READING)
{
	start_hot_in_own_mount(INSIDE);
	for (size_t i = 0; i < ARRAY_SIZE(every_mark); i++) {
		int file;

		start_listener(every_mark[i]);
		file = open(INSIDE, O_RDONLY);
		expect_denied(file);
		close(file);
		stop_listener();
	}
	expect_hot();
}

/* Kernels before 6.14 deny these reads, and later ones allow them. */
TEST(a_fanotify_mark_on_a_hot_file_gives_the_kernels_result, READING)
{
	start_hot_in_own_mount(INSIDE);
	for (size_t i = 0; i < ARRAY_SIZE(every_mark); i++) {
		start_listener(every_mark[i]);
		compare_some();
		stop_listener();
		expect_hot();
	}
}

TEST(a_move_under_a_fanotify_mark_gives_the_kernels_result, READING)
{
	start_hot_in_own_mount(OUTSIDE);
	start_listener(&on_parent);
	expect_hot();
	CHECK_OK(rename(OUTSIDE, INSIDE));
	compare_some();

	CHECK_OK(rename(INSIDE, OUTSIDE));
	close(open(INSIDE, O_WRONLY | O_CREAT, 0600));
	expect_hot();
	CHECK_OK(renameat2(AT_FDCWD, INSIDE, AT_FDCWD, OUTSIDE, RENAME_EXCHANGE));
	compare_some();
	stop_listener();
}

TEST(a_hot_file_reopened_under_a_fanotify_mark_is_denied, READING)
{
	start_hot_in_own_mount(INSIDE);
	start_listener(&on_inode);
	CHECK_EQ(sys(SYS_dup3, open(INSIDE, O_RDONLY), fd, 0), fd);
	expect_denied(fd);
	stop_listener();
}

/* tmpfs has no pre-content events. */
TEST(a_fanotify_pre_content_listener_is_obeyed, READING)
{
	char path[64];

	start_hot_on_disk(FILE_SIZE);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	start_listener(&(struct mark){ path, 0, FAN_PRE_ACCESS });
	CHECK_EQ(sys(SYS_dup3, open(path, O_RDONLY), fd, 0), fd);
	expect_denied(fd);
	stop_listener();
}
