/* SPDX-License-Identifier: MIT */
/* CPU time in nanoseconds, by every route. */
#ifndef BYSYSCALL_TIMES_H
#define BYSYSCALL_TIMES_H

#include <sys/resource.h>
#include <sys/times.h>
#include <time.h>

#include "test.h"

#define MICROSECOND 1000L
#define MILLISECOND 1000000L
#define THREAD CLOCK_THREAD_CPUTIME_ID
#define PROCESS CLOCK_PROCESS_CPUTIME_ID

static inline long our_clock(clockid_t clock)
{
	struct timespec time;

	CHECK_EQ(clock_gettime(clock, &time), 0);
	CHECK(time.tv_nsec >= 0 && time.tv_nsec < 1000 * MILLISECOND);
	return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

static inline long kernel_clock(clockid_t clock)
{
	struct timespec time = { 0 };

	CHECK_EQ(sys(SYS_clock_gettime, clock, &time), 0);
	return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

static inline long nanoseconds(struct timeval time)
{
	return time.tv_sec * 1000 * MILLISECOND + time.tv_usec * MICROSECOND;
}

static inline struct rusage our_usage(int who)
{
	struct rusage usage;

	CHECK_EQ(getrusage(who, &usage), 0);
	return usage;
}

static inline struct rusage kernel_usage(int who)
{
	struct rusage usage = { 0 };

	CHECK_EQ(sys(SYS_getrusage, who, &usage), 0);
	return usage;
}

/* Uses CPU time without calling the library. */
static inline void burn(long duration)
{
	for (long end = kernel_clock(THREAD) + duration; kernel_clock(THREAD) < end;)
		continue;
}

/* Away, the monotonic clock is ahead by @offset. */
static inline void open_time_namespaces(int *home, int *away, long offset)
{
	char line[32];

	if (unshare(CLONE_NEWTIME))
		skip("the kernel has no time namespaces");
	snprintf(line, sizeof(line), "monotonic 0 %ld", offset);
	write_file("/proc/self/timens_offsets", line);
	*home = open("/proc/self/ns/time", O_RDONLY);
	*away = open("/proc/self/ns/time_for_children", O_RDONLY);
}

#endif
