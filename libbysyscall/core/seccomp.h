/* SPDX-License-Identifier: MIT */
/* Whether a seccomp filter keeps the library from making syscalls and giving answers. */
#ifndef BYSYSCALL_SECCOMP_H
#define BYSYSCALL_SECCOMP_H

#include <linux/seccomp.h>
#include <stdbool.h>
#include <sys/prctl.h>

#include "compiler.h"
#include "reasons.h"
#include "sys.h"

#pragma GCC visibility push(hidden)

bool seccomp_forbids(void);
/* Whether it can be opened, if it is safe to try. */
bool seccomp_may_open(const char *path);
enum reason seccomp_enter(void);
void seccomp_leave(bool enrolled);
/* These go around a call that asks for a filter. */
void seccomp_before_install(bool on_all_threads);
void seccomp_after_install(bool has_succeeded);

/*
 * Whether this syscall, if it succeeds, restricts those that follow. Syscall User Dispatch does, as
 * a filter would. libseccomp's probes, with a NULL program or stray flags, cannot succeed.
 */
static ALWAYS_INLINE bool installs_filter(int number, long a, long b, long c)
{
	if (number == SYS_seccomp)
		return (int)a == SECCOMP_SET_MODE_STRICT ? !(int)b && !c
							 : (int)a == SECCOMP_SET_MODE_FILTER && c;
	if (number == SYS_prctl && (int)a == PR_SET_SECCOMP)
		return b == SECCOMP_MODE_STRICT || c;
	return number == SYS_prctl && (int)a == PR_SET_SYSCALL_USER_DISPATCH && b;
}

#pragma GCC visibility pop

#endif
