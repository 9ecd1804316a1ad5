/* SPDX-License-Identifier: MIT */
/* The report that BYSYSCALL_LOG=info prints. */
#ifndef BYSYSCALL_STATS_H
#define BYSYSCALL_STATS_H

#include <stdint.h>

#include "reasons.h"
#include "symbols.h"

#pragma GCC visibility push(hidden)

void stats_start(void);
void stats_report(void);
void stats_print(const char *name, uint64_t bypassed, const char *fallback_reason);
void stats_count(enum call call, enum reason outcome);

#pragma GCC visibility pop

#endif
