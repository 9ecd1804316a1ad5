/* SPDX-License-Identifier: MIT */
#ifndef BYSYSCALL_LAUNCH_H
#define BYSYSCALL_LAUNCH_H

#include <limits.h>
#include <stdbool.h>

struct launch {
	bool raw, strict, stats;
	const char *hook;
	unsigned int io_modes;
};

/* launch.c: returns only if the exec fails, with errno set. */
int launch_raw(const struct launch *launch, char **argv);

/* run.c */
int find_library(const char *name, char found[PATH_MAX]);

#endif
