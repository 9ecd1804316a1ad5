/* SPDX-License-Identifier: MIT */
/*
 * The call groups. A row gives the name that users type, its bit in layout.h, and its help. The
 * parsers, the help, the errors and the completion derive from it.
 */
#ifndef BYSYSCALL_GROUPS_H
#define BYSYSCALL_GROUPS_H

#include "abi/layout.h"

/* clang-format off */
#define FOR_EACH_GROUP(X) \
	X(pid,		GROUP_PID,	"getpid, gettid and getppid") \
	X(creds,	GROUP_CREDS,	"getuid, getgid and their kin") \
	X(cputime,	GROUP_CPUTIME,	"the CPU clocks, getrusage and times") \
	X(files,	GROUP_FILES,	"what 'run --io read' needs to know of descriptors") \
	X(paths,	GROUP_PATHS,	"what 'run --io paths' needs to know of files; never by default")
/* clang-format on */

#define OR_GROUP(name, bit, help) | (bit)
#define ALL_GROUPS (0U FOR_EACH_GROUP(OR_GROUP))
#define DEFAULT_GROUPS (ALL_GROUPS & ~GROUP_PATHS)

/* BYSYSCALL_CALLS can also name this one. */
#define FOR_EACH_LIBRARY_GROUP(X) FOR_EACH_GROUP(X) X(random, GROUP_RANDOM, "")

#endif
