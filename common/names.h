/* SPDX-License-Identifier: MIT */
/* Lists of call groups or I/O modes, as users type them. */
#ifndef BYSYSCALL_NAMES_H
#define BYSYSCALL_NAMES_H

#include "groups.h"
#include "modes.h"

#define NAME_SEPARATORS ", \t\r\n"

/* As in FOR_EACH_MODE(SPACED_NAME), which is " read coalesce" and so on. */
#define SPACED_NAME(name, bit, help) " " #name

/* By bit number, and then NULL. */
extern const char *const group_names[], *const library_group_names[], *const mode_names[];

/*
 * Reads names in any letter case, between commas or spaces, into a mask. Returns the first word
 * that is not in @names, or NULL if all are.
 */
const char *names_parse(const char *const *names, const char *list, unsigned int *mask);

#endif
