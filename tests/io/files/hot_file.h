/* SPDX-License-Identifier: MIT */
/* A file that the read mode serves, and the proof that it does. */
#ifndef BYSYSCALL_TEST_HOT_FILE_H
#define BYSYSCALL_TEST_HOT_FILE_H

#include <sys/uio.h>

#include "../../support/test.h"

#define READ_MODE "LD_PRELOAD= bysyscall run --io read --"
#define READING .start = WITH_FILES, .prefix = READ_MODE
#define PATH SCRATCH "/file"
#define FILE_SIZE (200 * 1024 + 123)
#define LONGEST 5000
#define MANY_READS 20000

static unsigned int seed;
static int fd;

static inline long pick(long choices)
{
	return rand_r(&seed) % choices;
}

static inline void fill(int file, off_t offset, size_t size)
{
	static char bytes[FILE_SIZE];
	int salt = rand_r(&seed);

	for (size_t i = 0; i < size; i++)
		bytes[i] = (char)((i * 31 + (i >> 8) + salt) | 1);
	CHECK_EQ(pwrite(file, bytes, size, offset), size);
}

/* Every file is new, even where its name is not. */
static inline int create(const char *path)
{
	int file;

	unlink(path);
	file = open(path, O_RDWR | O_CREAT, 0600);
	fill(file, 0, FILE_SIZE);
	return file;
}

static inline void compare(size_t size, off_t offset)
{
	char ours[LONGEST], kernels[LONGEST];
	struct iovec parts[] = { { ours, size / 3 },
				 { ours, 0 },
				 { ours + size / 3, size - size / 3 } };
	long expected = sys(SYS_pread64, fd, kernels, size, offset), got;

	errno = 0;
	got = offset % 2 ? pread(fd, ours, size, offset) : preadv(fd, parts, 3, offset);
	CHECK_EQ(got < 0 ? -errno : got, expected);
	CHECK(got < 0 || (!errno && !memcmp(ours, kernels, got)));
}

static inline void compare_some(void)
{
	for (int i = 0; i < 200; i++)
		compare(pick(LONGEST), pick(FILE_SIZE + 9000) - 10);
}

/* Reads all over the file until that takes no syscall, or enough has been read. */
static inline bool warms_up(void)
{
	char buffer[64];

	for (int round = 0; round < MANY_READS / 100; round++) {
		struct spy_cell *cell = spy_begin();

		for (off_t offset = 0; offset < 200000; offset += 2000)
			CHECK_OK(pread(fd, buffer, sizeof(buffer), offset));
		spy_end(cell);
		if (!spy_count(cell, SYS_pread64))
			return true;
	}
	return false;
}

static inline void expect_hot(void)
{
	CHECK(warms_up());
	compare_some();
}

static inline void start_hot(void)
{
	seed = test_seed();
	fd = create(PATH);
	expect_hot();
}

/* The file has no name, and its pages are clean. */
static inline void start_hot_on_disk(off_t size)
{
	fd = open("/var/tmp", O_TMPFILE | O_RDWR, 0600);
	for (off_t offset = 0; offset < size; offset += FILE_SIZE)
		fill(fd, offset, FILE_SIZE);
	CHECK_OK(fsync(fd));
	if (!warms_up())
		skip("/var/tmp is on a file system that is left alone");
}

#endif
