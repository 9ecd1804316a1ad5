/* SPDX-License-Identifier: MIT */
/*
 * How the command observes and switches a running client. It finds this in the library's data by
 * its first two fields, and reads and writes it through /proc/PID/mem. So the library needs no
 * thread, signal or descriptor for that.
 *
 * Any release's command may meet any library. So add fields only at the end, or change the magic's
 * last byte.
 */
#ifndef BYSYSCALL_MONITOR_H
#define BYSYSCALL_MONITOR_H

#include <time.h>

#include "switches.h"

#define MONITOR_MAGIC 0xb75ca11f3c9e0a02

/*
 * Counting and trials are on lease, so that they end however the command does. A lease's end is in
 * milliseconds of this clock, which no namespace shifts and which needs no time stamp counter.
 */
#define LEASE_CLOCK CLOCK_REALTIME_COARSE
#define LONGEST_LEASE 3000

static inline uint64_t lease_milliseconds(struct timespec time)
{
	return time.tv_sec * 1000ULL + time.tv_nsec / 1000000;
}

/* It has also lapsed if the clock has been set back. */
static inline bool lease_holds(uint64_t end, uint64_t now)
{
	return end - now <= LONGEST_LEASE;
}

#define PAUSED_REASON "the process is paused; run 'bysyscall resume'"
#define FLUSHER_NAME "bysyscall-io"

/* Side by side, to be read at one instant. The I/O modes count each call that they see. */
struct call_count {
	uint64_t bypassed;
	union {
		uint64_t passed, seen;
	};
};

/* Each array has an element for each kind of call. */
struct call_table {
	uint64_t size;
	const char *const *names;
	const unsigned int *modes; /* NULL if they need none */
	const struct call_count *counts;
	const char *const *reasons; /* for the last fallback, or NULL */
};

enum {
	TABLE_CORE,
	TABLE_IO,
	CALL_TABLES
};

/* In the environment. */
enum mistake {
	MISTAKE_CALLS,
	MISTAKE_ENROL,
	MISTAKE_OTHER,
	MISTAKE_LOG,
	MISTAKE_MODES,
	MISTAKES
};

/* How long a mode has held output back, in nanoseconds, while the process was observed. */
struct delays {
	uint64_t count, total, longest;
};

struct monitor {
	uint64_t magic;
	const struct monitor *self;
	/* The command writes these two words, and then zeroes the gates, to end the fast paths. */
	union {
		struct {
			uint8_t has_stats, is_observed;
		};
		uint16_t is_counting;
	};
	union switches switches;
	const void *gates; /* the address of a pointer to them */
	uint64_t gates_size;
	char version[32];
	const unsigned int *ready_modes; /* those that can be switched on */
	const char *why_unconnected;
	const char *mistakes[MISTAKES];
	struct call_table tables[CALL_TABLES];
	uint64_t observed_until, trial_until;
	struct delays delays;
};

#endif
