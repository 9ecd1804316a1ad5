// SPDX-License-Identifier: MIT
/* Changes that set no change time, or that no syscall makes. What we cannot follow is not served.
 */
#include <poll.h>

#include "hot_file.h"
#include "paths.h"

#include "../ring.h"

#define FILE_PATH TREE "/file"
#define FCHROOT 472 /* newer than the daemon's table */

static struct ring ring;

static void reopen_in_the_background(unsigned int setup_flags, unsigned char close_flags)
{
	ring_open(&ring, setup_flags);
	ring_push(&ring, (struct io_uring_sqe){
				 IORING_OP_CLOSE,
				 close_flags | IOSQE_IO_LINK | IOSQE_CQE_SKIP_SUCCESS, .fd = fd });
	ring_push(&ring, (struct io_uring_sqe){ IORING_OP_OPENAT, .fd = AT_FDCWD,
						.addr = (uintptr_t)SCRATCH "/other" });
	CHECK_EQ(ring_finish(&ring), fd);
}

static void reopen_by_kernels_thread(void)
{
	reopen_in_the_background(IORING_SETUP_SQPOLL, 0);
}

static void reopen_by_worker(void)
{
	reopen_in_the_background(0, IOSQE_ASYNC);
}

static task_body *reopen;

static void expect_new_bytes(void)
{
	close(create(SCRATCH "/other"));
	start_hot();
	reopen();
	compare_some();
}

static void expect_new_status(void)
{
	struct outcome expected;

	put_file(SCRATCH "/other", "text");
	fd = create(PATH);
	expect_stat_served(fd, "");
	expected = kernels_stat(AT_FDCWD, SCRATCH "/other", 0);
	reopen();
	for (int i = 0; i < STREAK; i++)
		CHECK(stat_gives(fd, "", AT_EMPTY_PATH, &expected));
}

/* Each child may get the last one's table, and must be served all the same. */
static void with_each_way_to_reopen(task_body *body)
{
	if (sys(SYS_io_uring_setup, 0, NULL) != -EFAULT)
		skip("the kernel denies io_uring");
	for (int i = 0; i < 6; i++) {
		reopen = i % 2 ? reopen_by_worker : reopen_by_kernels_thread;
		finish(start_fork(body));
	}
}

TEST(a_file_that_io_uring_reopens_gives_its_own_bytes, READING)
{
	with_each_way_to_reopen(expect_new_bytes);
}

TEST(and_its_own_status, RELATIVE)
{
	with_each_way_to_reopen(expect_new_status);
}

static void share_the_table(void)
{
	pause();
}

TEST(so_does_one_that_it_was_to_close_before_the_table_was_unshared, RELATIVE)
{
	struct event trigger;
	struct stat status;

	if (sys(SYS_io_uring_setup, 0, NULL) != -EFAULT)
		skip("the kernel denies io_uring");
	event_init(&trigger);
	fd = create(PATH);
	ring_open(&ring, 0);
	ring_push(&ring,
		  (struct io_uring_sqe){ IORING_OP_POLL_ADD, IOSQE_IO_LINK | IOSQE_CQE_SKIP_SUCCESS,
					 .fd = trigger.pipe[0], .poll_events = POLLIN });
	ring_push(&ring, (struct io_uring_sqe){ IORING_OP_CLOSE, .fd = fd });
	CHECK_EQ(sys(SYS_io_uring_enter, ring.fd, 2), 2);
	start_thread(share_the_table);
	CHECK_OK(unshare(CLONE_FILES));
	for (int i = 0; i < 10 * STREAK; i++)
		CHECK_OK(fstat(fd, &status));
	event_post(&trigger);
	CHECK_EQ(ring_finish(&ring), 0);
	CHECK(fstat(fd, &status) && errno == EBADF);
}

TEST(other_requests_to_io_uring_end_nothing, READING)
{
	if (sys(SYS_io_uring_setup, 0, NULL) != -EFAULT)
		skip("the kernel denies io_uring");
	ring_open(&ring, 0);
	ring_push(&ring, (struct io_uring_sqe){ IORING_OP_NOP, .fd = -1 });
	CHECK_EQ(ring_finish(&ring), 0);
	start_hot();
}

/* A store can keep a racing write from running any hook, so the mapping itself ends the answer. */
static void expect_mapping_to_end_answers(const char *path)
{
	struct stat status;
	void *mapping;

	put_file(path, "text");
	fd = open(path, O_RDWR);
	expect_stat_served(AT_FDCWD, path);
	mapping = mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0);
	EXPECT_UNSERVED(!stat(path, &status));
	CHECK_OK(munmap(mapping, 1));
	CHECK(mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE, fd, 0) != MAP_FAILED);
	EXPECT_SERVED(!lstat(path, &status));
}

TEST(a_file_that_could_be_stored_to_goes_to_the_kernel, ABSOLUTE)
{
	mount_tree();
	expect_mapping_to_end_answers(FILE_PATH);
	CHECK_OK(mkdir(TREE "/root", 0755));
	mount_overlay(TREE "/root", "index=off");
	expect_mapping_to_end_answers(TREE "/root/file");
}

/* An NFS server's delegation is a lease on a file that it has open for writing. */
TEST(so_does_one_that_may_be_delegated, ABSOLUTE)
{
	struct stat status;

	mount_tree();
	put_file(FILE_PATH, "text");
	fd = open(FILE_PATH, O_RDWR);
	expect_stat_served(AT_FDCWD, FILE_PATH);
	CHECK_OK(fcntl(fd, F_SETLEASE, F_WRLCK));
	EXPECT_UNSERVED(!stat(FILE_PATH, &status));
	close(fd);
	EXPECT_SERVED(!lstat(FILE_PATH, &status));
}

TEST(a_syscall_that_is_newer_than_the_daemon_counts_as_a_change, ABSOLUTE)
{
	long result;

	mount_tree();
	put_file(FILE_PATH, "text");
	fd = open(TREE, O_PATH);
	expect_stat_served(AT_FDCWD, FILE_PATH);
	result = sys(FCHROOT, fd, 0);
	if (result == -ENOSYS)
		skip("the kernel has no fchroot()");
	CHECK(!result && stat_fails(FILE_PATH, ENOENT));
}

static long locked_kib(void)
{
	char text[4096] = "";

	CHECK_OK(sys(SYS_read, open("/proc/self/status", O_RDONLY), text, sizeof(text) - 1));
	return strtol(strstr(text, "VmLck:") + strlen("VmLck:"), NULL, 10);
}

TEST(a_program_that_locks_its_memory_pays_only_for_its_answers, ABSOLUTE)
{
	mount_tree();
	CHECK_OK(mlockall(MCL_FUTURE));
	expect_stat_served(AT_FDCWD, TREE);
	CHECK_THAT(locked_kib(), <, 100);
}
