/* SPDX-License-Identifier: MIT */
/* Whether a seccomp filter keeps the library from making syscalls and giving answers. */
#ifndef BYSYSCALL_SECCOMP_H
#define BYSYSCALL_SECCOMP_H

#include <linux/seccomp.h>
#include <stdbool.h>
#include <sys/prctl.h>

#include "reasons.h"
#include "sys.h"

#pragma GCC visibility push(hidden)

bool seccomp_forbids(void);
enum reason seccomp_enter(void);
void seccomp_leave(bool enrolled);
/* These go around a call that asks for a filter. */
void seccomp_before_install(bool on_all_threads);
void seccomp_after_install(bool has_succeeded);

/* Syscall User Dispatch would trap our syscalls, as a filter does. */
static inline bool prctl_filters(long option, long mode)
{
	return (int)option == PR_SET_SECCOMP ||
	       ((int)option == PR_SET_SYSCALL_USER_DISPATCH && mode);
}

static inline bool installs_filter(int number, long first, long second)
{
	if (number == SYS_prctl)
		return prctl_filters(first, second);
	return number == SYS_seccomp &&
	       ((int)first == SECCOMP_SET_MODE_STRICT || (int)first == SECCOMP_SET_MODE_FILTER);
}

#pragma GCC visibility pop

#endif
