/* SPDX-License-Identifier: MIT */
/* Times in nanoseconds, and libc's clocks. */
#ifndef BYSYSCALL_CLOCK_H
#define BYSYSCALL_CLOCK_H

#include <stdint.h>
#include <time.h>

#include "abi/sample_life.h"
#include "core/symbols/next.h"

#define SECOND 1000000000ULL

static ALWAYS_INLINE uint64_t nanoseconds(const struct timespec *time)
{
	return time->tv_sec * SECOND + time->tv_nsec;
}

static ALWAYS_INLINE int give_timespec(struct timespec *time, uint64_t total)
{
	time->tv_sec = (time_t)(total / SECOND);
	time->tv_nsec = (long)(total % SECOND);
	return 0;
}

typedef int clock_function(clockid_t clock, struct timespec *time);

/* Only once the constructor has run. */
static ALWAYS_INLINE uint64_t read_clock(clockid_t clock)
{
	struct timespec time;

	((clock_function *)(void (*)(void))LOAD(next_functions[CALL_clock_gettime]))(clock, &time);
	return nanoseconds(&time);
}

#endif
