/* SPDX-License-Identifier: MIT */
/* The instructions from a lead up to its syscall, which a stub repeats. */
#ifndef BYSYSCALL_RAW_LEAD_H
#define BYSYSCALL_RAW_LEAD_H

#include "raw/scan/sites.h"

/* A short conditional jump triples in size when it is moved, and each distance takes a byte. */
#define LONGEST_LEAD (LONGEST_CODE / 4)

bool lead_is_restartable(const uint8_t *lead, const uint8_t *syscall);

#endif
