/* SPDX-License-Identifier: MIT */
/* The names of the call groups and I/O modes. The command and the library both read lists of them.
 */
#ifndef BYSYSCALL_GROUPS_H
#define BYSYSCALL_GROUPS_H

#include "layout.h"

#define GROUP_COUNT 4
#define ALL_GROUPS ((1U << GROUP_COUNT) - 1)

enum io_mode {
	MODE_READ = 1 << 0,
	MODE_COALESCE = 1 << 1,
	MODE_BATCH = 1 << 2,
	MODE_UDP = 1 << 3,
	MODE_PACKETS = 1 << 4,
};

/* By bit number, and then NULL. */
extern const char *const group_names[], *const mode_names[];

#define GROUP_SEPARATORS ", \t\r\n"

/*
 * Reads names in any letter case, between commas or spaces, into a mask. Returns the first word
 * that is not in @names, or NULL if all do.
 */
const char *names_parse(const char *const *names, const char *list, unsigned int *groups);

#endif
