/* SPDX-License-Identifier: MIT */
/*
 * How the command observes and pauses a running client. It finds this in the library's data by its
 * first two fields, and reads and writes it through /proc/PID/mem. So the library needs no thread,
 * signal or descriptor for that.
 *
 * Any release's command may meet any library. So add fields only at the end, or change the magic.
 */
#ifndef BYSYSCALL_MONITOR_H
#define BYSYSCALL_MONITOR_H

#include <stdint.h>

#define MONITOR_MAGIC 0xb75ca11f3c9e0a01

/* A process stops counting after so many calls, in case its observer has been killed. */
#define MOST_OBSERVED_CALLS (1U << 28)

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

struct monitor {
	uint64_t magic;
	const struct monitor *self;
	/* The command writes these two flags, and then zeroes the gates, to end the fast paths. */
	union {
		struct {
			uint8_t has_stats, is_observed;
		};
		uint16_t is_counting;
	};
	uint8_t is_paused;
	const void *gates; /* the address of a pointer to them */
	uint64_t gates_size;
	char version[32];
	const unsigned int *modes; /* that are on */
	const char *mistakes[MISTAKES];
	struct call_table tables[CALL_TABLES];
	uint32_t observed_calls; /* the command zeroes this */
};

#endif
