/* SPDX-License-Identifier: MIT */
#ifndef BYSYSCALL_ORIGIN_H
#define BYSYSCALL_ORIGIN_H

#include <stdbool.h>

/* Whether the library has come from /etc/ld.so.preload. It makes no syscall to find out. */
__attribute__((visibility("hidden"))) bool is_preloaded_everywhere(void);

#endif
