// SPDX-License-Identifier: MIT
/* Each kind of change is seen by the time that its call has returned, whoever made it. */
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>

#include "paths.h"

#define FILE_PATH TREE "/a/b/file"
#define LINKED_PATH TREE "/link/file"

static void plant(void)
{
	CHECK(!mkdir(TREE "/a", 0755) && !mkdir(TREE "/a/b", 0755) && !mkdir(TREE "/other", 0755));
	put_file(FILE_PATH, "text");
	CHECK(!symlink("a/b", TREE "/link") && !link(FILE_PATH, TREE "/other/hard"));
}

static void store_through_mapping(void)
{
	char *bytes = mmap(NULL, 1, PROT_WRITE, MAP_SHARED, open(TREE "/other/hard", O_RDWR), 0);

	CHECK(bytes != MAP_FAILED);
	*bytes = 'x';
	munmap(bytes, 1);
}

static int step;

/* NOLINTBEGIN(bugprone-branch-clone) */
static void change(void)
{
	switch (step) {
	case 0:
		return put_file(TREE "/other/hard", "more");
	case 1:
		return store_through_mapping();
	case 2:
		CHECK(!truncate(FILE_PATH, 1) && !chown(FILE_PATH, 1, 2));
		return;
	case 3:
		CHECK_OK(utimensat(AT_FDCWD, FILE_PATH, (struct timespec[2]){ 0 }, 0));
		return;
	case 4:
		CHECK_OK(unlink(TREE "/other/hard"));
		return;
	case 5:
		CHECK_OK(rename(TREE "/a", TREE "/c"));
		return;
	case 6:
		CHECK_OK(rename(TREE "/c", TREE "/a"));
		return;
	case 7:
		CHECK(!symlink("other", TREE "/new") && !rename(TREE "/new", TREE "/link"));
		return;
	case 8:
		return put_file(TREE "/other/file", "another");
	case 9:
		CHECK_OK(mount("over", TREE "/a", "tmpfs", 0, NULL));
		return;
	case 10:
		CHECK_OK(umount2(TREE "/a", MNT_DETACH));
		return;
	default:
		CHECK_OK(
			renameat2(AT_FDCWD, TREE "/a/b", AT_FDCWD, TREE "/other", RENAME_EXCHANGE));
	}
}
/* NOLINTEND(bugprone-branch-clone) */

static void expect_changes_seen(bool by_others)
{
	plant();
	for (step = 0; step <= 12; step++) {
		expect_stat_served(AT_FDCWD, FILE_PATH);
		expect_stat_served(AT_FDCWD, LINKED_PATH);
		expect_stat_served(AT_FDCWD, TREE "/other/");
		if (by_others)
			finish(start_fork(change));
		else
			change();
	}
}

TEST(another_process_changes_files_on_tmpfs, ABSOLUTE)
{
	mount_tree();
	expect_changes_seen(true);
}

TEST(another_process_changes_files_on_disk, ABSOLUTE)
{
	mount_tree_on_disk();
	expect_changes_seen(true);
}

TEST(the_caller_changes_files, RELATIVE)
{
	mount_tree();
	expect_changes_seen(false);
}

static struct event asked, done;

static void close_folder_when_asked(void)
{
	event_wait(&asked);
	CHECK_OK(chmod(TREE "/a", 0700));
	event_post(&done);
}

TEST(the_chmod_of_an_ancestor_is_seen, ABSOLUTE)
{
	mount_tree();
	plant();
	event_init(&asked);
	event_init(&done);
	start_fork(close_folder_when_asked);
	become_user(NOBODY);
	expect_stat_served(AT_FDCWD, FILE_PATH);
	event_post(&asked);
	event_wait(&done);
	CHECK(stat_fails(FILE_PATH, EACCES));
}

TEST(a_read_only_remount_is_seen, ABSOLUTE)
{
	mount_tree();
	plant();
	EXPECT_SERVED(access_gives(FILE_PATH, W_OK, 0));
	CHECK_OK(sys(SYS_mount, NULL, TREE, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY));
	CHECK(access_gives(FILE_PATH, W_OK, EROFS));
}

TEST(a_mount_that_open_tree_attr_makes_read_only_is_seen, ABSOLUTE)
{
	const long open_tree_attr = 467;
	const uint64_t read_only[4] = { 1 };
	long result;

	mount_tree();
	plant();
	EXPECT_SERVED(access_gives(FILE_PATH, W_OK, 0));
	result = sys(open_tree_attr, AT_FDCWD, TREE, 0, read_only, sizeof(read_only));
	if (result == -ENOSYS)
		skip("the kernel has no open_tree_attr()");
	CHECK_OK(result);
	CHECK(access_gives(FILE_PATH, W_OK, EROFS));
}

static long (*lose_rights)(void);

static long by_setresuid(void)
{
	return sys(SYS_setresuid, NOBODY, NOBODY, NOBODY);
}

static long by_setfsuid(void)
{
	return sys(SYS_setfsuid, NOBODY);
}

static long by_capset(void)
{
	return sys(SYS_capset,
		   &((struct __user_cap_header_struct){ _LINUX_CAPABILITY_VERSION_3, 0 }),
		   (struct __user_cap_data_struct[2]){ { 0 } });
}

static long by_unshare(void)
{
	return sys(SYS_unshare, CLONE_NEWUSER);
}

static void expect_loss_seen(void)
{
	expect_stat_served(AT_FDCWD, FILE_PATH);
	CHECK_OK(lose_rights());
	for (int i = 0; i < STREAK; i++)
		CHECK(stat_fails(FILE_PATH, EACCES));
}

TEST(a_loss_of_rights_by_an_inline_syscall_is_seen, ABSOLUTE)
{
	long (*const ways[])(void) = { by_setresuid, by_setfsuid, by_capset, by_unshare };

	mount_tree();
	plant();
	CHECK(!chown(TREE "/a", 1, 1) && !chmod(TREE "/a", 0700));
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		lose_rights = ways[i];
		finish(start_fork(expect_loss_seen));
	}
	/* One thread's rights are not another's. */
	lose_rights = by_setresuid;
	expect_stat_served(AT_FDCWD, FILE_PATH);
	finish_thread(start_thread(expect_loss_seen));
	expect_stat_served(AT_FDCWD, FILE_PATH);
}

static void change_root(void)
{
	CHECK_OK(sys(SYS_chroot, TREE "/a"));
}

TEST(another_threads_chroot_is_seen, ABSOLUTE)
{
	mount_tree();
	plant();
	expect_stat_served(AT_FDCWD, FILE_PATH);
	finish_thread(start_thread(change_root));
	CHECK(stat_fails(FILE_PATH, ENOENT));
}

TEST(a_change_of_mount_namespace_is_seen, ABSOLUTE)
{
	const int outside = open("/proc/self/ns/mnt", O_RDONLY);

	mount_tree();
	plant();
	expect_stat_served(AT_FDCWD, FILE_PATH);
	CHECK_OK(sys(SYS_setns, outside, CLONE_NEWNS));
	CHECK(stat_fails(FILE_PATH, ENOENT));
}

static void join_parents_namespaces(void)
{
	const long parent = sys(SYS_pidfd_open, getppid(), 0);
	const long result = sys(SYS_setns, parent, CLONE_NEWNS | CLONE_NEWNET);

	if (result == -EINVAL)
		skip("the kernel refuses to change a root that is shared");
	CHECK_OK(result);
}

/* With a second namespace, some kernels allow this even though the root is shared. */
TEST(another_threads_change_of_mount_namespace_is_seen, ABSOLUTE)
{
	mount_tree();
	plant();
	expect_stat_served(AT_FDCWD, FILE_PATH);
	finish_thread(start_thread(join_parents_namespaces));
	CHECK_EQ(kernels_stat(AT_FDCWD, FILE_PATH, 0).result, -ENOENT);
	CHECK(stat_fails(FILE_PATH, ENOENT));
}

static bool folder_is(const char *path)
{
	char name[256];

	return getcwd(name, sizeof(name)) && !strcmp(name, path);
}

static void change_folder(void)
{
	CHECK_OK(sys(SYS_chdir, TREE "/other"));
}

TEST(relative_paths_follow_the_working_folder, RELATIVE)
{
	mount_tree();
	plant();
	CHECK_OK(chdir(TREE "/a/b"));
	expect_stat_served(AT_FDCWD, "file");
	expect_stat_served(AT_FDCWD, "../b/file");
	EXPECT_SERVED(folder_is(TREE "/a/b"));
	CHECK_OK(rename(TREE "/a", TREE "/c"));
	EXPECT_SERVED(folder_is(TREE "/c/b"));
	expect_stat_served(AT_FDCWD, "file");
	finish_thread(start_thread(change_folder));
	CHECK(stat_fails("file", ENOENT) && folder_is(TREE "/other"));
}

static void change_own_folder(void)
{
	expect_stat_served(AT_FDCWD, "b");
	CHECK_OK(sys(SYS_unshare, CLONE_FS));
	change_folder();
	CHECK(stat_fails("b", ENOENT));
}

TEST(a_thread_may_take_a_working_folder_of_its_own, RELATIVE)
{
	mount_tree();
	plant();
	CHECK_OK(chdir(TREE "/a"));
	finish_thread(start_thread(change_own_folder));
}

TEST(an_inline_chdir_gives_no_wrong_answer_with_any_hooks, ABSOLUTE)
{
	mount_tree();
	plant();
	CHECK_OK(chdir(TREE "/a/b"));
	for (int i = 0; i < 10 * STREAK; i++)
		CHECK(!access("file", F_OK) && folder_is(TREE "/a/b"));
	change_folder();
	CHECK(access_gives("file", F_OK, ENOENT) && folder_is(TREE "/other"));
}

TEST(a_descriptor_is_served_until_it_names_another_file, RELATIVE)
{
	int file, folder;

	mount_tree();
	plant();
	file = open(FILE_PATH, O_RDWR);
	folder = open(TREE "/a/b", O_RDONLY);
	for (int round = 0; round < 3; round++) {
		expect_stat_served(file, "");
		expect_stat_served(folder, "file");
		if (round)
			CHECK_OK(sys(SYS_dup3, open(TREE "/other", O_RDONLY),
				     round == 1 ? file : folder));
		else
			CHECK_EQ(write(file, "longer", 6), 6);
	}
	expect_stat_served(folder, "file");
	sys(SYS_close, file);
	CHECK(fstat(file, &(struct stat){ 0 }) && errno == EBADF);
}

TEST(a_descriptor_for_the_same_folder_in_another_mount_is_another, RELATIVE)
{
	int folder;

	mount_tree();
	plant();
	CHECK_OK(mount(TREE "/a", TREE "/other", NULL, MS_BIND, NULL));
	CHECK_OK(mount("over", TREE "/a/b", "tmpfs", 0, NULL));
	folder = open(TREE "/other", O_RDONLY);
	expect_stat_served(folder, "b/file");
	CHECK_OK(dup2(open(TREE "/a", O_RDONLY), folder));
	expect_stat_served(folder, "b/file");
}

/* Such a file system does not stamp a second write in the same second. */
TEST(a_file_system_with_whole_seconds_gives_each_new_size, ABSOLUTE)
{
	struct stat status;

	mount_tree();
	if (system("cd " TREE " && mkdir old && truncate -s 4M image && "
		   "mkfs.ext4 -q -I 128 image >/dev/null 2>&1 && mount -o loop image old"))
		skip("cannot mount an ext4 with small inodes");
	for (int size = 1; size < 5; size++) {
		put_file(TREE "/old/file", "x");
		for (int i = 0; i < 10 * STREAK; i++)
			CHECK(!stat(TREE "/old/file", &status) && status.st_size == size);
	}
}

TEST(other_file_systems_and_devices_go_to_the_kernel, ABSOLUTE)
{
	struct stat status;

	mount_tree();
	CHECK(!mkdir(TREE "/ram", 0755) && !mount("ram", TREE "/ram", "ramfs", 0, NULL));
	CHECK(!mkfifo(TREE "/fifo", 0600) && !symlink("/proc/self", TREE "/self"));
	EXPECT_UNSERVED(!stat("/sys/kernel", &status));
	EXPECT_UNSERVED(!stat(TREE "/self/fd", &status));
	EXPECT_UNSERVED(stat_fails(TREE "/ram/none", ENOENT));
	EXPECT_UNSERVED(!stat(TREE "/fifo", &status));
}

TEST(a_path_that_keeps_changing_is_given_up, ABSOLUTE)
{
	struct spy_cell *spy;
	struct stat status;
	int fd;

	mount_tree();
	plant();
	fd = open(FILE_PATH, O_WRONLY | O_APPEND);
	spy = spy_begin();
	for (int i = 0; i < MANY; i++)
		CHECK(write(fd, "x", 1) == 1 && !stat(FILE_PATH, &status) &&
		      status.st_size == i + 5);
	CHECK_THAT(spy_end(spy), <, 2 * MANY + MANY / 50);
}

TEST(bad_pointers_get_the_kernels_error_and_nothing_is_left_open, ABSOLUTE)
{
	char *page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int descriptors;

	mount_tree();
	plant();
	descriptors = count_descriptors();
	expect_stat_served(AT_FDCWD, FILE_PATH);
	CHECK(stat(FILE_PATH, (struct stat *)page) && errno == EFAULT);
	CHECK(stat_fails(page, EFAULT));
	errno = EDOM;
	CHECK(!stat(FILE_PATH, &(struct stat){ 0 }) && errno == EDOM);
	CHECK_EQ(count_descriptors(), descriptors);
}

static void look_up_under_filter(void)
{
	struct sock_filter code[] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
				      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 1),
				      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
				      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW) };
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK_OK(sys(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0,
		     &((struct sock_fprog){ ARRAY_SIZE(code), code })));
	for (int i = 0; i < STREAK; i++)
		CHECK(stat_fails(memcpy(page, "/none", sizeof("/none")), ENOENT));
}

TEST(an_inline_filter_before_the_first_answer_does_no_harm, ABSOLUTE)
{
	look_up_under_filter();
}

TEST(an_inline_filter_after_the_first_answer_does_no_harm, ABSOLUTE)
{
	mount_tree();
	expect_stat_served(AT_FDCWD, TREE);
	look_up_under_filter();
}

TEST(a_stopped_daemon_leaves_no_stale_answer, ABSOLUTE)
{
	put_file(SCRATCH "/stopped", "");
	expect_stat_served(AT_FDCWD, SCRATCH "/stopped");
	daemon_command("stop");
	CHECK(!unlink(SCRATCH "/stopped") && stat_fails(SCRATCH "/stopped", ENOENT));
}

/* A back-off that went on doubling would outlast the tries. */
TEST(a_long_refusal_is_not_followed_by_a_long_wait, ABSOLUTE)
{
	daemon_command("stop");
	for (int i = 0; i < 14 * MANY; i++)
		CHECK(access_gives(SCRATCH, F_OK, 0));
	daemon_command("--hooks $HOOKS --calls pid,creds,cputime,paths");
	EXPECT_SERVED(access_gives(SCRATCH, F_OK, 0));
}
