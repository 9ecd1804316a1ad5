/* SPDX-License-Identifier: MIT */
/* What the environment asks of the library. */
#ifndef BYSYSCALL_OPTIONS_H
#define BYSYSCALL_OPTIONS_H

#include <stdbool.h>

#include "counts.h"

#pragma GCC visibility push(hidden)

#define LOG_MISTAKE "BYSYSCALL_LOG is neither info nor off; see libbysyscall(7)"

struct options {
	bool ready; /* the constructor has run */
	bool allow_seccomp;
	bool waits_until_hot;
	unsigned int groups;
};
extern struct options options;
/* It calls @is_everywhere, if given, to learn whether nobody chose the library for this program. */
void options_read(bool (*is_everywhere)(void));

#pragma GCC visibility pop

#endif
