/* SPDX-License-Identifier: MIT */
/*
 * Every call that the library answers, and the group that it belongs to. The exported symbols, the
 * --wrap aliases, the statistics and the list in `bysyscall status` all derive from this table.
 *
 * The version script includes this file too, so it holds only macros.
 */
#ifndef BYSYSCALL_CALLS_H
#define BYSYSCALL_CALLS_H

/* clang-format off */
#define FOR_EACH_IDENTITY_CALL(X)	\
	X(getpid,	GROUP_PID)	\
	X(gettid,	GROUP_PID)	\
	X(getppid,	GROUP_PID)	\
	X(getuid,	GROUP_CREDS)	\
	X(geteuid,	GROUP_CREDS)	\
	X(getgid,	GROUP_CREDS)	\
	X(getegid,	GROUP_CREDS)	\
	X(getresuid,	GROUP_CREDS)	\
	X(getresgid,	GROUP_CREDS)

#define FOR_EACH_CALL(X)		\
	FOR_EACH_IDENTITY_CALL(X)	\
	X(clock_gettime, GROUP_CPUTIME)	\
	X(clock,	GROUP_CPUTIME)	\
	X(getrusage,	GROUP_CPUTIME)	\
	X(times,	GROUP_CPUTIME)

/* Wrapped for other reasons: to reach the calls above by number, and to notice seccomp. */
#define FOR_EACH_GATEWAY(X)		\
	X(syscall,	0)		\
	X(prctl,	0)
/* clang-format on */

#define FOR_EACH_SYMBOL(X) FOR_EACH_CALL(X) FOR_EACH_GATEWAY(X)

#endif
