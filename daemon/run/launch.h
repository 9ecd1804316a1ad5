/* SPDX-License-Identifier: MIT */
#ifndef BYSYSCALL_LAUNCH_H
#define BYSYSCALL_LAUNCH_H

#include <stdbool.h>

struct launch {
	bool raw, strict, stats;
	bool borrows_groups; /* and does not leave the daemon with them */
	const char *hook;
	unsigned int io_modes;
};

/* raw.c: returns only if the exec fails, with errno set. */
int launch_raw(const struct launch *launch, char **argv);

/* run.c */
/* The options of run, which compare takes too. */
#define LAUNCH_OPTIONS                                                                    \
	{ "hook", required_argument, NULL, 'k' }, { "io", required_argument, NULL, 'i' }, \
		{ "raw", no_argument, NULL, 'r' }, { "stats", no_argument, NULL, 's' },   \
	{                                                                                 \
		"strict", no_argument, NULL, 't'                                          \
	}
void launch_take_option(struct launch *launch, int option, int argc, char **argv);
/* Sets the environment, and says if the program cannot gain. Returns -1 after a message. */
int launch_prepare(const struct launch *launch, const char *program);
/* Returns only if the exec fails, with the exit status. */
int launch_program(const struct launch *launch, char **argv);

/* preflight.c: one line on stderr if nothing can come of it. */
void preflight_check(const struct launch *launch, const char *program);

#endif
