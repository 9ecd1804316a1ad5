/* SPDX-License-Identifier: MIT */
/* What the environment asks of the library. */
#ifndef BYSYSCALL_OPTIONS_H
#define BYSYSCALL_OPTIONS_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)

struct options {
	bool ready; /* the constructor has run */
	bool stats;
	bool allow_seccomp;
	bool unknown_group; /* in BYSYSCALL_CALLS */
	unsigned int groups;
};
extern struct options options;
void options_read(void);

#pragma GCC visibility pop

#endif
