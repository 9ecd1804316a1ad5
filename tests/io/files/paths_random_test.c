// SPDX-License-Identifier: MIT
/* Random trees and random changes by another process, against the kernel's own answers. */
#include "paths.h"

#define ROUNDS (getenv("IN_GUEST") ? 40 : 400)
#define QUERIES 12
#define RACES (getenv("IN_GUEST") ? 200 : 2000)

static unsigned int seed;

static int pick(int choices)
{
	return rand_r(&seed) % choices;
}

static void random_path(char path[64], bool is_absolute)
{
	static const char *const names[] = { "a", "b", "c", "a", "b", "c", ".", "" };

	strcpy(path, is_absolute ? TREE : pick(4) ? "." : "..");
	for (int depth = 1 + pick(3); depth; depth--)
		strcat(strcat(path, "/"), names[pick(ARRAY_SIZE(names))]);
}

/* Most of these fail, and that is as good. */
static void change_at_random(void)
{
	for (int changes = 0; changes < 4; changes++) {
		char path[64], other[64];
		int fd;

		random_path(path, true);
		random_path(other, pick(2));
		switch (pick(12)) {
		case 0:
		case 1:
			mkdir(path, 0755);
			break;
		case 2:
			sys(SYS_symlinkat, other, AT_FDCWD, path);
			break;
		case 3:
			remove(path);
			break;
		case 4:
			random_path(other, true);
			renameat2(AT_FDCWD, path, AT_FDCWD, other, pick(2) * RENAME_EXCHANGE);
			break;
		case 5:
			random_path(other, true);
			sys(SYS_linkat, AT_FDCWD, path, AT_FDCWD, other);
			break;
		case 6:
			sys(SYS_fchownat, AT_FDCWD, path, pick(2), pick(2), AT_SYMLINK_NOFOLLOW);
			break;
		case 7:
			fd = open(path, O_RDONLY | O_NOFOLLOW);
			fchmod(fd, pick(01000));
			break;
		case 8:
			if (pick(2))
				umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW);
			else
				mount("over", path, "tmpfs", 0, NULL);
			break;
		default:
			fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW, 0644);
			sys(SYS_write, fd, "x", 1);
		}
	}
}

struct query {
	char path[64];
	int kind;
};

/* Returns how many syscalls all its calls took. */
static unsigned int compare_with_kernel(const struct query *query)
{
	const int flags = query->kind == 1 ? AT_SYMLINK_NOFOLLOW : 0;
	const struct outcome status = kernels_stat(AT_FDCWD, query->path, flags);
	const long allowed = sys(SYS_faccessat, AT_FDCWD, query->path, X_OK);
	char expected[64], text[64];
	const long length = sys(SYS_readlinkat, AT_FDCWD, query->path, expected, sizeof(expected));
	struct spy_cell *spy = spy_begin();

	for (int i = 0; i < STREAK; i++) {
		if (query->kind < 2) {
			CHECK(stat_gives(AT_FDCWD, query->path, flags, &status));
		} else if (query->kind == 2) {
			CHECK_EQ(access(query->path, X_OK) ? -errno : 0, allowed);
		} else {
			const long result = readlink(query->path, text, sizeof(text));

			CHECK_EQ(result < 0 ? -errno : result, length);
			CHECK(length < 0 || !memcmp(text, expected, length));
		}
	}
	return spy_end(spy);
}

/* With its own root, so that no link leads a change out of the tree. */
static void change_within_tree(void)
{
	CHECK(!chroot(TREE "/jail") && !chdir("/"));
	change_at_random();
}

static void compare_random_trees(const char *overlay_options)
{
	struct query queries[QUERIES];
	unsigned long syscalls = 0, calls = 0;

	seed = test_seed();
	/* The changer finds the tree at TREE in its jail. */
	CHECK_EQ(system("cd " TREE " && mkdir -p jail" TREE ""), 0);
	for (int round = 0; round < ROUNDS; round++) {
		/* Each time, all that has been made so far becomes the lower layer. */
		if (overlay_options && round % (ROUNDS / 10) == 0)
			mount_overlay(TREE "/jail", overlay_options);
		for (int i = 0; i < QUERIES; i++) {
			if (!round || !pick(20)) {
				char inside[64];

				random_path(inside, true);
				snprintf(queries[i].path, sizeof(queries[i].path),
					 TREE "/jail%.40s", inside);
				queries[i].kind = pick(4);
			}
			syscalls += compare_with_kernel(&queries[i]);
			calls += STREAK;
		}
		pick(2);
		finish(start_fork(change_within_tree));
	}
	CHECK_THAT(syscalls, <, calls / 2);
}

TEST(random_trees_on_tmpfs, ABSOLUTE)
{
	mount_tree();
	compare_random_trees(NULL);
}

TEST(random_trees_on_disk, ABSOLUTE)
{
	mount_tree_on_disk();
	compare_random_trees(NULL);
}

TEST(random_trees_on_an_overlay, ABSOLUTE)
{
	mount_tree_on_disk();
	compare_random_trees("index=off,redirect_dir=on");
}

/* The changer says how many changes have returned. The reader must see at least those. */
static struct {
	long changes, lookups;
} * race;

static void append(long unused)
{
	(void)unused;
	put_file(TREE "/folder/file", "x");
}

static void replace_file(long size)
{
	put_file(TREE "/folder/new", "");
	CHECK(!truncate(TREE "/folder/new", size) &&
	      !rename(TREE "/folder/new", TREE "/folder/file"));
}

static void replace_folder(long size)
{
	mkdir(TREE "/next", 0755);
	put_file(TREE "/next/file", "");
	CHECK(!truncate(TREE "/next/file", size) &&
	      !renameat2(AT_FDCWD, TREE "/next", AT_FDCWD, TREE "/folder", RENAME_EXCHANGE));
}

static void mount_over_file(long size)
{
	char path[64];

	snprintf(path, sizeof(path), TREE "/%ld", size);
	put_file(path, "");
	CHECK(!truncate(path, size) && !mount(path, TREE "/folder/file", NULL, MS_BIND, NULL));
}

static void (*grow)(long size);
static long races;

/* Often just as the reader learns its answer, and otherwise once that has paid. */
static void change_at_random_moments(void)
{
	for (long size = 1; size <= races; size++) {
		const long due = __atomic_load_n(&race->lookups, __ATOMIC_RELAXED) +
				 (size % 2 ? 28 + pick(8) : 600);

		/* On a busy machine a yield would give up a whole time slice for each race. */
		for (int spins = 0; __atomic_load_n(&race->lookups, __ATOMIC_RELAXED) < due;
		     spins++)
			if (spins > 20000)
				usleep(50);
		grow(size);
		__atomic_store_n(&race->changes, size, __ATOMIC_RELEASE);
	}
}

static void race_with(void (*way)(long), long count)
{
	struct spy_cell *spy;
	struct stat status;
	pid_t changer;
	long seen;

	race = mmap(NULL, sizeof(*race), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	seed = test_seed();
	grow = way;
	races = count;
	mkdir(TREE "/folder", 0755);
	replace_file(0);
	expect_stat_served(AT_FDCWD, TREE "/folder/file");
	changer = start_fork(change_at_random_moments);
	spy = spy_begin();
	do {
		seen = __atomic_load_n(&race->changes, __ATOMIC_ACQUIRE);
		CHECK_OK(stat(TREE "/folder/file", &status));
		CHECK_THAT(status.st_size, >=, seen);
		__atomic_add_fetch(&race->lookups, 1, __ATOMIC_RELAXED);
	} while (seen < races);
	spy_end(spy);
	CHECK_THAT(spy_count(spy, SYS_newfstatat), <, race->lookups);
	finish(changer);
}

TEST(changes_that_race_with_lookups_on_tmpfs, ABSOLUTE)
{
	mount_tree();
	race_with(append, RACES);
	race_with(replace_file, RACES);
	race_with(replace_folder, RACES);
	race_with(mount_over_file, RACES / 10);
}

TEST(changes_that_race_with_lookups_on_disk, ABSOLUTE)
{
	mount_tree_on_disk();
	race_with(append, RACES);
	race_with(replace_file, RACES / 4);
	race_with(replace_folder, RACES / 4);
}

TEST(changes_that_race_with_lookups_on_an_overlay, ABSOLUTE)
{
	mount_tree();
	CHECK_OK(mkdir(TREE "/folder", 0755));
	mount_overlay(TREE "/folder", "index=off");
	race_with(append, RACES);
	race_with(replace_file, RACES);
}
