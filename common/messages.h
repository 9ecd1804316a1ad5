/* SPDX-License-Identifier: MIT */
#ifndef BYSYSCALL_MESSAGES_H
#define BYSYSCALL_MESSAGES_H

#include <stddef.h>

#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))

/* Prints one line to stderr. Returns -1, for the caller to return in turn. */
PRINTF_LIKE int fail(const char *format, ...);
PRINTF_LIKE _Noreturn void usage_error(const char *format, ...);

/* calloc(), or exit after a message. */
void *allocate(size_t count, size_t size);

/* asprintf(), likewise. */
PRINTF_LIKE char *text_of(const char *format, ...);

/* Turns whatever a terminal would not show as text into question marks. */
char *make_printable(char *text);

#endif
