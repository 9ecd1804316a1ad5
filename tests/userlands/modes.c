// SPDX-License-Identifier: MIT
/* The I/O modes at work, in a program that has libpthread. */
#include "../io/sockets/busy.h"

#include <sys/stat.h>

#define SURVIVED 7

static int count_threads(void)
{
	struct stat tasks;

	CHECK_OK(stat("/proc/self/task", &tasks));
	return (int)tasks.st_nlink - 2;
}

static void outlive_the_flusher(void)
{
	start_queued();
	expect_answers();
	while (count_threads() > 1)
		usleep(1000);
	_exit(SURVIVED);
}

/* Before glibc 2.26, a thread that returned to clone() ended the process, with status 0. */
TEST(writes_are_batched_and_the_process_outlives_the_flusher, IO("batch"))
{
	int status;

	CHECK_OK(waitpid(start_fork(outlive_the_flusher), &status, 0));
	CHECK_EQ(status, W_EXITCODE(SURVIVED, 0));
}
