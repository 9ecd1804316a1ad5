/* SPDX-License-Identifier: MIT */
/* The names of the call groups. The command and the library both read lists of them. */
#ifndef BYSYSCALL_GROUPS_H
#define BYSYSCALL_GROUPS_H

#include "layout.h"

#define GROUP_COUNT 3
#define ALL_GROUPS ((1U << GROUP_COUNT) - 1)

/* By bit number in enum call_group. */
extern const char *const group_names[GROUP_COUNT];

#define GROUP_SEPARATORS ", \t\r\n"

/*
 * Reads names in any letter case, between commas or spaces, into a mask. Returns the first word
 * that names no group, or NULL if all do.
 */
const char *groups_parse(const char *list, unsigned int *groups);

#endif
