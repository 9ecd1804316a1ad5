/* SPDX-License-Identifier: MIT */
/* The report that BYSYSCALL_LOG=info prints. */
#ifndef BYSYSCALL_STATS_H
#define BYSYSCALL_STATS_H

#include <stdint.h>

#pragma GCC visibility push(hidden)

extern const char *stats_program; /* its name, for the report */

/* If BYSYSCALL_LOG itself is mistyped, says so at once. */
void stats_warn(void);
void stats_start(void);
void stats_report(void);
void stats_print(const char *name, uint64_t bypassed, const char *fallback_reason);

#pragma GCC visibility pop

#endif
