/* SPDX-License-Identifier: MIT */
/* Where our own files are, and the user's programs. */
#ifndef BYSYSCALL_FIND_H
#define BYSYSCALL_FIND_H

#include <limits.h>

/* Returns -1 after a message. */
int find_library(const char *name, char found[PATH_MAX]);
/* The file that execvp() would run, as far as can be told, or else @name. */
const char *find_program(const char *name, char found[PATH_MAX]);

#define PRELOAD_SEPARATORS ": "
/* The same as the first, for a path that LD_PRELOAD can name. */
int find_preload(const char *name, char found[PATH_MAX]);

#endif
