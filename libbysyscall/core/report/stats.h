/* SPDX-License-Identifier: MIT */
/* The report that BYSYSCALL_LOG=info prints. */
#ifndef BYSYSCALL_STATS_H
#define BYSYSCALL_STATS_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* It leaves in one write, so that those of several processes do not mix. */
struct report {
	size_t length;
	bool has_calls;
	char text[PIPE_BUF];
};

extern char *const *stats_program; /* its name, which libc may set after our constructor */

/* If BYSYSCALL_LOG itself is mistyped, says so at once. */
void stats_warn(void);
void stats_start(void);
void stats_report(void);
void stats_print(struct report *report, const char *name, uint64_t bypassed,
		 const char *fallback_reason);
/* The I/O library overrides this, to add its lines. */
void io_report(struct report *report);

#pragma GCC visibility pop

#endif
