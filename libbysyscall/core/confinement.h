/* SPDX-License-Identifier: MIT */
/* What the library does just before the program confines itself. */
#ifndef BYSYSCALL_CONFINEMENT_H
#define BYSYSCALL_CONFINEMENT_H

#include "compiler.h"
#include "symbols.h"
#include "sys.h"

#pragma GCC visibility push(hidden)

enum confinement {
	NOT_CONFINING,
	NEW_ROOT,
	NEW_MOUNTS,
	NEW_USERS,
	NEW_UID
};

#define CONFINEMENT_CASE(name, group, kind) \
	case SYS_##name:                    \
		return kind;

static ALWAYS_INLINE enum confinement confinement_by(int number)
{
	switch (number) {
		/* NOLINTNEXTLINE(bugprone-branch-clone) */
		FOR_EACH_CONFINING_SYSCALL(CONFINEMENT_CASE)
	case SYS_pivot_root:
		return NEW_MOUNTS;
	default:
		return NOT_CONFINING;
	}
}

/* @first is the call's first argument. */
void before_confinement(enum confinement kind, long first);

#pragma GCC visibility pop

#endif
