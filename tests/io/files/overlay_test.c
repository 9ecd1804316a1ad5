// SPDX-License-Identifier: MIT
/* The paths mode on overlayfs, where containers keep their code. */
#include <time.h>

#include "paths.h"

#define ROOT TREE "/root"
#define FILE_PATH ROOT "/a/b/file"

static void plant(void)
{
	CHECK_EQ(system("mkdir -p " ROOT "/a/b " ROOT "/other && cd " ROOT
			" && echo text >a/b/file && "
			"ln -s a/b link && echo text >other/one && ln other/one other/two && chmod "
			"755 other/one"),
		 0);
}

static const char *const changes[] = {
	": >>a/b/file", /* a copy-up, and nothing more */
	"echo more >>a/b/file",
	"chmod 755 a/b/file",
	"touch a/b/new",
	"chmod 711 a/b",
	"rm a/b/file",
	"rm -r a && mkdir -p a/b",
	"mv a/b/file a/b/new",
	"mv other/one a/b/file",
	"mv a c",
	"ln -sfn other link",
	"ln a/b/file other/hard && echo more >>other/hard",
	"chmod 700 other/two",
	"chmod 644 other/one",
};

static void expect_all_served(int fd)
{
	static const char *const paths[] = { FILE_PATH, ROOT "/link/file", ROOT "/a/b",
					     ROOT "/a/b/new", ROOT "/other/one" };

	/* First, since it passes no folder whose change would also end it. */
	expect_stat_served(fd, "");
	for (const char *const *path = paths; path < paths + ARRAY_SIZE(paths); path++) {
		const int error = (int)-sys(SYS_faccessat, AT_FDCWD, *path, X_OK);

		expect_stat_served(AT_FDCWD, *path);
		CHECK(access_gives(*path, X_OK, error));
		if (error != EACCES)
			EXPECT_SERVED(access_gives(*path, X_OK, error));
	}
}

static char command_line[128];

static void run_command_line(void)
{
	CHECK_OK(system(command_line));
}

/* In a child, because system() ends every answer of the thread that calls it. */
static void change(const char *command)
{
	snprintf(command_line, sizeof(command_line), "cd " ROOT " && { %s; } 2>/dev/null", command);
	finish(start_fork(run_command_line));
}

/* Each change meets a fresh overlay, and the next one what that has left. */
static void expect_changes_seen(const char *options)
{
	plant();
	for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
		int fd;

		mount_overlay(ROOT, options);
		fd = open(FILE_PATH, O_RDONLY);
		expect_all_served(fd);
		change(changes[i]);
		expect_all_served(fd);
		change(changes[(i + 1) % ARRAY_SIZE(changes)]);
		expect_all_served(fd);
		CHECK(!close(fd) && !umount(ROOT));
	}
}

TEST(copy_ups_whiteouts_and_renames_are_seen, RELATIVE)
{
	mount_tree_on_disk();
	expect_changes_seen("index=off");
}

TEST(so_they_are_when_only_metadata_is_copied, RELATIVE)
{
	mount_tree();
	expect_changes_seen("index=off,metacopy=on,redirect_dir=on");
}

TEST(a_write_to_one_file_leaves_the_answers_about_another, ABSOLUTE)
{
	struct spy_cell *spy = NULL;
	struct stat status;
	int log;

	mount_tree();
	plant();
	mount_overlay(ROOT, "index=off");
	log = open(ROOT "/other/log", O_WRONLY | O_CREAT, 0644);
	expect_stat_served(AT_FDCWD, FILE_PATH);
	for (int tries = 0; !spy || spy_count(spy, SYS_newfstatat); tries += STREAK) {
		CHECK(may_try_more(tries));
		spy = spy_begin();
		for (int i = 0; i < STREAK; i++)
			CHECK(!futimens(log, NULL) && !stat(FILE_PATH, &status));
		spy_end(spy);
	}
}

TEST(links_in_an_index_go_to_the_kernel, ABSOLUTE)
{
	mount_tree_on_disk();
	plant();
	mount_overlay(ROOT, "index=on");
	expect_stat_served(AT_FDCWD, FILE_PATH);
	EXPECT_UNSERVED(access_gives(ROOT "/other/one", R_OK, 0));
}

TEST(so_do_files_that_can_be_reached_by_handle, ABSOLUTE)
{
	mount_tree_on_disk();
	plant();
	mount_overlay(ROOT, "index=on,nfs_export=on");
	expect_stat_served(AT_FDCWD, ROOT "/a/b");
	EXPECT_UNSERVED(access_gives(FILE_PATH, R_OK, 0));
}

TEST(an_overlay_of_several_file_systems_serves_all_but_what_it_may_renumber, ABSOLUTE)
{
	struct stat status;

	mount_tree();
	plant();
	CHECK(!mkdir(TREE "/layers-0", 0755) && !mkdir(TREE "/layers-0/lower", 0755));
	CHECK_OK(mount("lower", TREE "/layers-0/lower", "tmpfs", 0, NULL));
	mount_overlay(ROOT, "index=off,xino=off");
	expect_stat_served(AT_FDCWD, FILE_PATH);
	EXPECT_SERVED(stat_fails(ROOT "/a/b/new", ENOENT));
	EXPECT_UNSERVED(!stat(ROOT "/a", &status));
	change("touch a/b/new && chmod 755 a/b/file");
	expect_stat_served(AT_FDCWD, ROOT "/a/b/new");
	EXPECT_UNSERVED(!stat(FILE_PATH, &status));
	EXPECT_SERVED(access_gives(FILE_PATH, X_OK, 0));
}

TEST(an_overlay_with_no_upper_layer_is_served, ABSOLUTE)
{
	mount_tree();
	plant();
	CHECK_OK(mkdir(TREE "/empty", 0755));
	if (mount("overlay", ROOT, "overlay", 0, "lowerdir=" TREE "/empty:" ROOT))
		skip("the kernel has no overlayfs");
	expect_stat_served(AT_FDCWD, ROOT "/link/file");
}

static bool offset_is(int hours)
{
	return localtime(&(time_t){ 1000000000 })->tm_gmtoff == hours * 3600L;
}

TEST(the_time_zone_is_served_and_followed, ABSOLUTE)
{
	unsetenv("TZ");
	mount_tree();
	plant();
	CHECK_OK(mount("etc", "/etc", "tmpfs", 0, NULL));
	if (system("cp -pL /usr/share/zoneinfo/Asia/Tokyo /etc/zone && ln -s zone /etc/localtime"))
		skip("tzdata is not installed");
	mount_overlay("/etc", "index=off");
	EXPECT_SERVED(offset_is(9));
	change("cat /usr/share/zoneinfo/Asia/Dubai >/etc/zone");
	EXPECT_SERVED(offset_is(4));
	CHECK_OK(unlink("/etc/localtime"));
	EXPECT_SERVED(offset_is(0));
}
