/* SPDX-License-Identifier: MIT */
/* What the environment asks of the library. */
#ifndef BYSYSCALL_OPTIONS_H
#define BYSYSCALL_OPTIONS_H

#include <stdbool.h>

#include "core/report/counts.h"

#pragma GCC visibility push(hidden)

#define LOG_MISTAKE "BYSYSCALL_LOG is neither info nor off; see libbysyscall(7)"

struct options {
	bool allow_seccomp;
	bool waits_until_hot;
	unsigned int groups;
};
extern struct options options;
void options_read(void);

#pragma GCC visibility pop

#endif
