/* SPDX-License-Identifier: MIT */
#ifndef BYSYSCALL_PROFILE_ESTIMATES_H
#define BYSYSCALL_PROFILE_ESTIMATES_H

#include "report.h"

struct cost {
	double nanoseconds, calls;
};

/* What a mode would save, given what the calls of each kind that it can reach cost now. */
typedef struct cost estimator(const struct profile *profile, const struct cost kinds[KIND_COUNT]);

estimator estimate_preload, estimate_raw, estimate_read, estimate_paths, estimate_coalesce,
	estimate_batch, estimate_udp, estimate_local;

#endif
