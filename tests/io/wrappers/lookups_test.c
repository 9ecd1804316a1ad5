// SPDX-License-Identifier: MIT
/* Each spelling of a lookup in io/wrapped.h gives the right answer with no syscall. */
#undef _FORTIFY_SOURCE

#include <dlfcn.h>

#include "../files/paths.h"
#include "io/wrapped.h"

#define FILE_PATH TREE "/file"
#define LINK_PATH TREE "/link"
#define NO_PATH TREE "/none"

/* By name, since the headers hide some of them and redirect others. */
static long (*symbol)(long, ...);
static struct stat status;
static struct statx extended;
static char text[64];
static int file, folder;

static void prepare(const char *name)
{
	mount_tree();
	put_file(FILE_PATH, "four");
	CHECK(!symlink("./file", LINK_PATH) && !chdir(TREE));
	file = open(FILE_PATH, O_RDONLY);
	folder = open(TREE, O_RDONLY);
	symbol = dlsym(RTLD_DEFAULT, name);
}

static bool has_size(int result, long size)
{
	const bool is_right = !result && status.st_size == size;

	status.st_size = 0;
	return is_right;
}

static bool has_text(long result, long expected, const char *wanted)
{
	const bool is_right = result == expected && !strcmp(text, wanted);

	memset(text, 0, sizeof(text));
	return is_right;
}

#define CALL(first, ...) symbol((long)(first), __VA_ARGS__)
#define IS_FILE(...) has_size((int)CALL(__VA_ARGS__), 4)
#define IS_LINK(...) has_size((int)CALL(__VA_ARGS__), 6)
#define FAILS(error, ...) ((int)CALL(__VA_ARGS__) == -1 && errno == (error))
#define VERSION ARCH_LAST_STAT_VERSION

#define ROW(name, condition)              \
	TEST(name##_is_served, RELATIVE)  \
	{                                 \
		prepare(#name);           \
		EXPECT_SERVED(condition); \
	}
#define ROWS(name, condition) ROW(name, condition) ROW(name##64, condition)

ROWS(stat, IS_FILE(LINK_PATH, &status) && FAILS(ENOTDIR, FILE_PATH "/x", &status))
ROWS(lstat, IS_LINK(LINK_PATH, &status) && FAILS(ENOENT, NO_PATH, &status))
ROWS(fstatat,
     IS_FILE(folder, "link", &status, 0) && IS_LINK(folder, "link", &status, AT_SYMLINK_NOFOLLOW))
ROWS(fstat, IS_FILE(file, &status))
ROWS(__xstat, IS_FILE(VERSION, LINK_PATH, &status))
ROWS(__lxstat, IS_LINK(VERSION, LINK_PATH, &status))
ROWS(__fxstatat, IS_FILE(VERSION, folder, "link", &status, 0))
ROWS(__fxstat, IS_FILE(VERSION, file, &status))
ROW(statx, !(int)CALL(AT_FDCWD, LINK_PATH, 0, STATX_SIZE, &extended) && extended.stx_size-- == 4)
ROW(syscall,
    !CALL(SYS_statx, AT_FDCWD, LINK_PATH, 0, STATX_SIZE, &extended) && extended.stx_size-- == 4)
ROW(access, !(int)CALL(FILE_PATH, R_OK) && FAILS(ENOENT, NO_PATH, F_OK))
ROW(eaccess, !(int)CALL(FILE_PATH, W_OK) && FAILS(ENOENT, NO_PATH, F_OK))
ROW(euidaccess, !(int)CALL(FILE_PATH, W_OK) && FAILS(ENOENT, NO_PATH, F_OK))
ROW(faccessat, !(int)CALL(folder, "file", R_OK, AT_EACCESS))
ROW(readlink, has_text(CALL(LINK_PATH, text, 3L), 3, "./f") && FAILS(EINVAL, FILE_PATH, text, 9L))
ROW(readlinkat, has_text(CALL(folder, "link", text, 64L), 6, "./file"))
ROW(__readlink_chk, has_text(CALL(LINK_PATH, text, 9L, 64L), 6, "./file"))
ROW(__readlinkat_chk, has_text(CALL(folder, "link", text, 9L, 64L), 6, "./file"))
ROW(getcwd, has_text(CALL(text, 64L), (long)text, TREE))
ROW(__getcwd_chk, has_text(CALL(text, 32L, 64L), (long)text, TREE))
ROWS(open, FAILS(ENOENT, NO_PATH, O_RDONLY))
ROWS(openat, FAILS(ENOTDIR, folder, "file/x", O_RDWR | O_CLOEXEC))
ROW(__open_2, FAILS(ENOENT, NO_PATH, O_RDONLY))
ROW(__open64_2, FAILS(ENOENT, NO_PATH, O_RDONLY))
ROW(__openat_2, FAILS(ENOENT, folder, "none", O_RDONLY))
ROW(__openat64_2, FAILS(ENOENT, folder, "none", O_RDONLY))

#define HAS_TEST(name, ...) _Static_assert(sizeof(&name##_is_served), #name);
FOR_EACH_LOOKUP(HAS_TEST)
FOR_EACH_FOLDER_LOOKUP(HAS_TEST)
FOR_EACH_OPEN(HAS_TEST)

TEST(an_open_that_failed_succeeds_once_it_can, ABSOLUTE)
{
	prepare("open");
	EXPECT_SERVED(FAILS(ENOENT, NO_PATH, O_WRONLY));
	CHECK_OK(open(NO_PATH, O_WRONLY | O_CREAT, 0600));
	CHECK_OK(open(NO_PATH, O_WRONLY));
}

TEST(getcwd_allocates_and_refuses_as_libc_does, RELATIVE)
{
	char *name;

	prepare("getcwd");
	EXPECT_SERVED(has_text(CALL(text, 64L), (long)text, TREE));
	name = getcwd(NULL, 0);
	CHECK(name && !strcmp(name, TREE));
	free(name);
	CHECK(!CALL(text, strlen(TREE)) && errno == ERANGE);
	CHECK(!CALL(NULL, 2L) && errno == ERANGE);
	CHECK(!CALL(text, 0L) && errno == EINVAL);
}
