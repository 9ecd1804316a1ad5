/* SPDX-License-Identifier: MIT */
/* The library's side of doorbell.h. */
#ifndef BYSYSCALL_RING_H
#define BYSYSCALL_RING_H

#include <stdbool.h>

#include "reasons.h"

#pragma GCC visibility push(hidden)

/* Maps the doorbell of the daemon that began at @instance, unless that is done. */
void doorbell_attach(__u64 instance);
/* Returns false if there is none, or nobody answers it. */
bool doorbell_ring(struct enrolment *call, enum reason *result);

#pragma GCC visibility pop

#endif
