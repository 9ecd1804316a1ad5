/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#ifndef BYSYSCALL_VERDICTS_BPF_H
#define BYSYSCALL_VERDICTS_BPF_H

#include "inquiry.h"
#include "kernel.h"

/* Fills in what the current task's filters refuse. Fails if the questions cannot be read. */
__hidden bool verdicts_find(struct inquiry *inquiry);
/*
 * Whether each thread has a filter, and those whose filters differ from this one's are sure to
 * allow the shared calls. It fills in the fewest filters.
 */
__hidden bool verdicts_suit_all_threads(struct inquiry *inquiry);

#endif
