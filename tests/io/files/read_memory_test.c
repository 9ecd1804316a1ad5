// SPDX-License-Identifier: MIT
/* --io read leaves read-ahead, reclaim and locked memory as they would be without it. */
#include <sys/resource.h>
#include <sys/stat.h>

#include "hot_file.h"

#define BIG_SIZE (32 << 20)
#define PAGE 4096
#define ZONE 65536

/* Each reads the pages around it too, as many as the disk's settings say. */
#define FEW_MAJOR_FAULTS 8

/* Counts the file's mappings that have the VmFlag, or all of them. It may give them advice. */
static int visit_mappings(const char *flag, int advice)
{
	FILE *maps = fopen("/proc/self/smaps", "r");
	unsigned long start, end, inode;
	bool is_ours = false;
	struct stat status;
	char line[512];
	int count = 0;

	CHECK(maps && !fstat(fd, &status));
	while (fgets(line, sizeof(line), maps)) {
		if (sscanf(line, "%lx-%lx r--s %*x %*s %lu", &start, &end, &inode) == 3) {
			is_ours = inode == status.st_ino;
			if (is_ours && advice)
				CHECK_OK(madvise((void *)start, end - start, advice));
		} else if (is_ours && !strncmp(line, "VmFlags:", 8)) {
			count += !flag || strstr(line, flag);
			is_ours = false;
		}
	}
	fclose(maps);
	return count;
}

static int count_mappings(const char *flag)
{
	return visit_mappings(flag, 0);
}

/* As reclaim would. */
static void evict(void)
{
	visit_mappings(NULL, MADV_DONTNEED);
	CHECK_EQ(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED), 0);
}

static long major_faults(void)
{
	struct rusage usage = { .ru_majflt = 0 };

	CHECK_OK(sys(SYS_getrusage, RUSAGE_THREAD, &usage));
	return usage.ru_majflt;
}

/* Reads every @step bytes until that takes no syscall. */
static void warm(off_t step)
{
	char buffer[64];

	for (int round = 0; round < 100; round++) {
		struct spy_cell *cell = spy_begin();

		for (off_t offset = 0; offset < BIG_SIZE; offset += step)
			CHECK_OK(pread(fd, buffer, sizeof(buffer), offset));
		spy_end(cell);
		if (!spy_count(cell, SYS_pread64))
			return;
	}
	CHECK(!"the file got hot");
}

/* Reads one page in each zone, out of order. The kernel must be left to fetch them. */
static void scatter(off_t within_zone)
{
	const long zones = BIG_SIZE / ZONE, before = major_faults();
	struct spy_cell *cell = spy_begin();
	char buffer[64];

	for (long i = 0; i < zones; i++)
		CHECK_OK(pread(fd, buffer, sizeof(buffer), i * 197 % zones * ZONE + within_zone));
	spy_end(cell);
	CHECK_THAT(major_faults() - before, <, FEW_MAJOR_FAULTS);
	CHECK_THAT(spy_count(cell, SYS_pread64), >, zones - FEW_MAJOR_FAULTS);
}

TEST(a_scan_of_an_evicted_file_keeps_its_read_ahead, READING)
{
	static char buffer[16384];
	long before;

	start_hot_on_disk(BIG_SIZE);
	warm(PAGE);
	evict();
	before = major_faults();
	for (off_t offset = 0; offset < BIG_SIZE; offset += sizeof(buffer))
		CHECK_EQ(pread(fd, buffer, sizeof(buffer), offset), sizeof(buffer));
	CHECK_THAT(major_faults() - before, <, FEW_MAJOR_FAULTS);
	warm(PAGE);
}

static void scatter_over_evicted_file(void)
{
	start_hot_on_disk(BIG_SIZE);
	warm(PAGE);
	evict();
	scatter(0);
}

TEST(random_reads_of_an_evicted_file_go_to_the_kernel, READING)
{
	scatter_over_evicted_file();
}

TEST(eviction_is_noticed_with_only_the_files_group, .start = "--calls files", .prefix = READ_MODE)
{
	scatter_over_evicted_file();
}

TEST(the_uncached_pages_of_a_hot_file_are_read_by_the_kernel, READING)
{
	start_hot_on_disk(BIG_SIZE);
	evict();
	CHECK_EQ(posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM), 0);
	warm(ZONE);
	scatter(ZONE / 2);
}

/* Reclaim ignores the accesses through a mapping that has either hint. */
TEST(hot_pages_do_not_look_cold_to_reclaim, READING)
{
	start_hot();
	CHECK(count_mappings(NULL));
	CHECK_EQ(count_mappings(" rr") + count_mappings(" sr"), 0);
}

static long address_space(void)
{
	FILE *file = fopen("/proc/self/statm", "r");
	long pages;

	CHECK(file && fscanf(file, "%ld", &pages) == 1);
	fclose(file);
	return pages * sysconf(_SC_PAGESIZE);
}

TEST(closed_files_leave_little_address_space_behind, READING)
{
	long before = address_space();
	int files[24];

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		files[i] = fd = create(PATH);
		CHECK(warms_up());
	}
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		close(files[i]);
	CHECK_THAT(address_space() - before, <, 1 << 20);
}

/* The limit leaves room for the program, and none for the file. */
static void lock_with_a_file_mapped(bool by_number)
{
	rlim_t room = address_space() + (1 << 20);

	if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ room, room }))
		skip("RLIMIT_MEMLOCK is too low");
	fd = create(PATH);
	for (off_t offset = 0; offset < 4 << 20; offset += FILE_SIZE)
		fill(fd, offset, FILE_SIZE);
	become_user(NOBODY);
	expect_hot();
	CHECK_OK(by_number ? syscall(SYS_mlockall, MCL_CURRENT) : mlockall(MCL_CURRENT));
	CHECK(!warms_up());
	CHECK_EQ(count_mappings(NULL), 0);
	compare_some();
}

TEST(mlockall_works_with_a_file_mapped, READING)
{
	lock_with_a_file_mapped(false);
}

TEST(mlockall_by_number_works_with_a_file_mapped, READING)
{
	lock_with_a_file_mapped(true);
}

static volatile bool stopping;

static void compare_until_stopped(void)
{
	while (!stopping)
		compare(100, 1);
}

TEST(mlockall_does_not_disturb_a_thread_that_is_copying, READING)
{
	pthread_t thread;

	start_hot();
	thread = start_thread(compare_until_stopped);
	for (int i = 0; i < 50; i++)
		compare_some();
	CHECK_OK(mlockall(MCL_CURRENT | MCL_ONFAULT));
	CHECK_EQ(count_mappings(NULL), 0);
	stopping = true;
	finish_thread(thread);
}

TEST(no_file_is_mapped_after_an_unseen_mlockall, READING)
{
	start_hot();
	CHECK_OK(sys(SYS_mlockall, MCL_FUTURE));
	fd = create(PATH);
	CHECK(!warms_up());
	CHECK_EQ(count_mappings(NULL), 0);
}
