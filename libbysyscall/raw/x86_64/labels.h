/* SPDX-License-Identifier: MIT */
/* What only x86-64's own files share. */
#ifndef BYSYSCALL_RAW_LABELS_H
#define BYSYSCALL_RAW_LABELS_H

#include "raw/signals.h"

#pragma GCC visibility push(hidden)

/* entry.S */
extern const uint8_t raw_lowered[], raw_saved[], raw_flagged[], raw_answered[], raw_sigreturning[];
extern const uint8_t clone_trampolines[], *clone_returns[TRAMPOLINES];

/* trap.c: makes the thread run @site again, and not show the hook a call that it has passed. */
void strict_restart(greg_t *registers, const uint8_t *site, bool is_passed);

#pragma GCC visibility pop

#endif
