/* SPDX-License-Identifier: MIT */
/* Lines on the program's stderr, for code that has no stdio. */
#ifndef BYSYSCALL_RAW_NOTICE_H
#define BYSYSCALL_RAW_NOTICE_H

#include <stdint.h>

#include "signal_mask.h"

/* Writes the strings, up to a NULL, as one line. It cannot raise a signal. */
__attribute__((sentinel)) void notice(int fd, ...);
void notice_unpatched(int fd, const char *program, const char *reason);

/* Writes @number so that it ends at @end, and returns where it starts. */
char *decimal(char *end, uint64_t number);
#define DECIMAL(number) decimal((char[24]){ 0 } + 23, number)

#endif
