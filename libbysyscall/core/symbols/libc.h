/* SPDX-License-Identifier: MIT */
/*
 * What the constructor asks of libc. It runs before any interposer is ready, be that a sanitizer or
 * another preload, so these go to libc's own definitions.
 */
#ifndef BYSYSCALL_LIBC_H
#define BYSYSCALL_LIBC_H

#include <link.h>

#pragma GCC visibility push(hidden)

/* A function that glibc and musl both have, and that nobody interposes. */
#define LIBC_LANDMARK "__ctype_toupper_loc"

char *libc_secure_getenv(const char *name);
unsigned long libc_getauxval(unsigned long type);
int libc_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *argument);

#pragma GCC visibility pop

#endif
