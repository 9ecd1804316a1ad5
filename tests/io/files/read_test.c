// SPDX-License-Identifier: MIT
/* --io read gives the kernel's bytes, count and error. */
#include <setjmp.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "hot_file.h"

TEST(hot_reads_make_no_syscall_in_threads_and_children, READING)
{
	become_user(NOBODY);
	start_hot();
	finish_thread(start_thread(expect_hot));
	finish(start_inline_fork(expect_hot, 0));
}

static void change_contents(void)
{
	switch (pick(5)) {
	case 0:
		return fill(fd, pick(FILE_SIZE), pick(LONGEST));
	case 1:
		CHECK_OK(ftruncate(fd, FILE_SIZE - pick(pick(2) ? 300 : FILE_SIZE)));
		break;
	case 2:
		return fill(fd, FILE_SIZE, pick(LONGEST));
	case 3:
		CHECK_OK(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, pick(FILE_SIZE),
				   9000));
		break;
	default:
		close(create(PATH));
	}
}

static void change_descriptor(void)
{
	int other = create(PATH "2"), ends[2];

	switch (pick(8)) {
	case 0:
		fclose(fdopen(fd, "r"));
		break;
	case 1:
		close(fd);
		break;
	case 2:
		sys(SYS_close_range, fd, fd, 0);
		break;
	case 3:
		sys(SYS_dup3, other, fd, 0);
		break;
	case 4:
		dup2(other, fd);
		break;
	case 5:
		sys(SYS_close, fd);
		CHECK(!pipe(ends) && ends[0] == fd);
		close(ends[1]);
		break;
	case 6:
		sys(SYS_close, fd);
		CHECK_EQ(open(PATH, O_WRONLY), fd);
		break;
	default:
		sys(SYS_close, fd);
	}
	close(other);
}

static void read_another_table(void)
{
	CHECK_OK(unshare(CLONE_FILES));
	sys(SYS_close, fd);
	compare_some();
}

static void warm_then_read_another_table(void)
{
	expect_hot();
	read_another_table();
}

TEST(random_changes_give_the_kernels_results, READING)
{
	start_hot();
	for (int step = 0; step < (getenv("IN_GUEST") ? 30 : 200); step++) {
		task_body *change = pick(2) ? change_contents : change_descriptor;

		switch (pick(6)) {
		case 0:
			finish(start_fork(change));
			break;
		case 1:
			finish_thread(start_thread(change));
			break;
		case 2:
			finish(start_clone(change, CLONE_FILES));
			break;
		case 3:
			finish(start_vfork(read_another_table));
			finish_thread(start_thread(warm_then_read_another_table));
			break;
		default:
			change();
		}
		compare_some();
		sys(SYS_close, fd);
		fd = create(PATH);
		compare_some();
		expect_hot();
	}
}

static void set_direct(void)
{
	if (sys(SYS_fcntl, fd, F_SETFL, O_DIRECT))
		skip("the disk has no O_DIRECT");
}

TEST(o_direct_set_by_another_process_is_seen, READING)
{
	fd = open("/var/tmp", O_TMPFILE | O_RDWR, 0600);
	fill(fd, 0, FILE_SIZE);
	if (!warms_up())
		skip("/var/tmp is on a file system that is left alone");
	finish(start_fork(set_direct));
	CHECK(pread(fd, (char[9]){ 0 }, 9, 1) == -1 && errno == EINVAL);
}

static volatile bool stopping;

static void cut_and_refill(void)
{
	for (int i = 0; i < 100; i++) {
		usleep(5000);
		CHECK_OK(ftruncate(fd, pick(FILE_SIZE)));
		fill(fd, 0, FILE_SIZE);
	}
	stopping = true;
}

TEST(a_racing_truncation_never_kills, READING)
{
	char buffer[1024];

	start_hot();
	start_thread(cut_and_refill);
	for (long offset = 0; !stopping; offset = (offset + 7919) % FILE_SIZE)
		CHECK_OK(pread(fd, buffer, sizeof(buffer), offset));
}

TEST(bad_buffers_get_the_kernels_result, READING)
{
	size_t page = sysconf(_SC_PAGESIZE);
	char *pages = mmap(NULL, 2 * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *const volatile bad[] = { NULL,
				       pages + page,
				       pages + page - 100,
				       (char *)(1UL << 53),
				       (char *)(1UL << 62),
				       pages + (1UL << 62) };

	mprotect(pages + page, page, PROT_READ);
	start_hot();
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		long got = pread(fd, bad[i], 1000, 0);

		CHECK_EQ(got < 0 ? -errno : got, sys(SYS_pread64, fd, bad[i], 1000, 0));
		expect_hot();
	}
	CHECK(preadv(fd, (void *)bad[0], 1, 0) == -1 && errno == EFAULT);
}

static sigjmp_buf recovery;
static char *forbidden;

static void recover(int signal, siginfo_t *info, void *context)
{
	(void)context;
	CHECK(signal == SIGSEGV && info->si_addr == forbidden);
	siglongjmp(recovery, 1);
}

static void truncate_and_compare(void)
{
	CHECK_OK(ftruncate(fd, 100));
	compare_some();
	fill(fd, 0, FILE_SIZE);
}

static void touch_forbidden(void)
{
	*forbidden = 1;
}

TEST(the_programs_own_handlers_work_as_before, READING)
{
	struct sigaction action = { .sa_sigaction = recover,
				    .sa_flags = SA_SIGINFO | SA_RESETHAND },
			 seen;
	int status;

	forbidden = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	start_hot();
	CHECK(!sigaction(SIGSEGV, &action, &seen) && seen.sa_handler == SIG_DFL);
	CHECK(signal(SIGBUS, exit) == SIG_DFL && signal(SIGBUS, exit) == exit);
	truncate_and_compare();
	if (!sigsetjmp(recovery, 1)) {
		touch_forbidden();
		abort();
	}
	expect_hot();
	waitpid(start_fork(touch_forbidden), &status, 0);
	CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

static void truncate_in_handler(int signal)
{
	(void)signal;
	truncate_and_compare();
}

TEST(blocked_faults_are_not_risked, READING)
{
	struct sigaction action = { .sa_handler = truncate_in_handler };

	start_hot();
	sigfillset(&action.sa_mask);
	sigaction(SIGUSR1, &action, NULL);
	raise(SIGUSR1);
	expect_hot();
	pthread_sigmask(SIG_BLOCK, &action.sa_mask, NULL);
	truncate_and_compare();
	CHECK(!warms_up());
}

TEST(closing_releases_the_files_lock, READING)
{
	start_hot();
	CHECK_OK(flock(fd, LOCK_EX));
	close(fd);
	CHECK_OK(flock(open(PATH, O_RDONLY), LOCK_EX | LOCK_NB));
}

TEST(holes_devices_and_proc_are_left_alone, READING)
{
	struct stat status;

	fd = memfd_create("sparse", 0);
	CHECK_OK(ftruncate(fd, FILE_SIZE));
	CHECK(!warms_up() && !fstat(fd, &status) && !status.st_blocks);
	fd = open("/dev/zero", O_RDONLY);
	CHECK(!warms_up());
	fd = open("/proc/self/auxv", O_RDONLY);
	CHECK(!warms_up());
}

TEST(mapped_bytes_are_capped, .start = WITH_FILES,
     .prefix = "BYSYSCALL_MAP_LIMIT=' 0.25 MiB' " READ_MODE)
{
	int first;

	start_hot();
	first = fd;
	fd = create(PATH);
	/* The first may lose its mapping at any time, as when a hook is skipped. */
	for (int round = 0; round < MANY_READS / 100; round++) {
		struct spy_cell *cell = spy_begin();

		for (off_t offset = 0; offset < 200000; offset += 2000)
			CHECK(pread(first, &(char){ 0 }, 1, offset) == 1 &&
			      pread(fd, &(char){ 0 }, 1, offset) == 1);
		spy_end(cell);
		CHECK_THAT(spy_count(cell, SYS_pread64), >, 0);
	}
	compare_some();
	sys(SYS_close, first);
	expect_hot();
}

TEST(a_daemon_stop_ends_the_bypass, READING)
{
	start_hot();
	daemon_command("stop");
	sys(SYS_close, fd);
	compare_some();
}

TEST(a_hot_memfd_can_still_be_sealed, READING)
{
	fd = memfd_create("sealable", MFD_ALLOW_SEALING);
	fill(fd, 0, FILE_SIZE);
	warms_up();
	CHECK_OK(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE));
	compare_some();
}

ssize_t __pread_chk(int file, void *buffer, size_t size, off_t offset, size_t room);

static void overflow_a_buffer(void)
{
	char buffer[64];

	expect_hot();
	close(STDERR_FILENO);
	CHECK_EQ(__pread_chk(fd, buffer, 32, 0, 32), 32);
	__pread_chk(fd, buffer, 33, 0, 32);
}

TEST(a_fortified_read_that_overflows_aborts, READING)
{
	int status;

	start_hot();
	waitpid(start_fork(overflow_a_buffer), &status, 0);
	CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}
