/* SPDX-License-Identifier: MIT */
/* What the environment asks of the library. */
#ifndef BYSYSCALL_OPTIONS_H
#define BYSYSCALL_OPTIONS_H

#include <stdbool.h>

#include "core/report/counts.h"
#include "variables.h"

#pragma GCC visibility push(hidden)

struct options {
	bool allow_seccomp;
	bool waits_until_hot;
	unsigned int groups;
	size_t map_limit;
};
extern struct options options;
void options_read(void);

#pragma GCC visibility pop

#endif
