/* SPDX-License-Identifier: MIT */
/* What /proc says, with only the syscalls that the dynamic loader has made. */
#ifndef BYSYSCALL_PROC_FILES_H
#define BYSYSCALL_PROC_FILES_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)

#define LONGEST_PID 7

/* The first character of @wanted may not recur in it, except as its last. */
bool file_has(const char *path, const char *wanted);
/* Whether a client has started this process, or it has reaped children. If so, gives its id. */
bool has_client_relatives(char pid[LONGEST_PID + 1]);

#pragma GCC visibility pop

#endif
