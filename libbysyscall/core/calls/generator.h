/* SPDX-License-Identifier: MIT */
/* The kernel's random generator in the vDSO, from Linux 6.11. We make no random bytes ourselves. */
#ifndef BYSYSCALL_GENERATOR_H
#define BYSYSCALL_GENERATOR_H

#include <stddef.h>

#include "core/report/reasons.h"
#include "core/symbols/symbols.h"

#pragma GCC visibility push(hidden)

/* Fills all of a sound buffer, or says why the kernel must. */
enum reason generator_fill(enum route route, enum call call, void *buffer, size_t size,
			   unsigned int flags);

#pragma GCC visibility pop

#endif
