/* SPDX-License-Identifier: MIT */
/*
 * Every call that the library answers. A call is one row here and one function. Its wrapper and
 * exports, its case in syscall(), its service under --raw, its statistics, its entry in the
 * profiler and its line in `bysyscall status` derive from the row. docs/internals.md has an
 * example.
 *
 * A row gives the call's name, its group, and its kind. The version script includes this file too,
 * so it holds only macros.
 */
#ifndef BYSYSCALL_CALLS_H
#define BYSYSCALL_CALLS_H

/* clang-format off */

/*
 * These return one id. The function is locate_NAME() in core/calls/identity.h, which says where the slot
 * keeps it. For a FIELD it takes only the slot. For a CHECKED_FIELD it also takes the thread, and
 * returns NULL if the id cannot be believed.
 */
#define FOR_EACH_ID_CALL(X)				\
	X(getpid,	GROUP_PID,	FIELD)		\
	X(gettid,	GROUP_PID,	FIELD)		\
	X(getppid,	GROUP_PID,	CHECKED_FIELD)	\
	X(getuid,	GROUP_CREDS,	FIELD)		\
	X(geteuid,	GROUP_CREDS,	FIELD)		\
	X(getgid,	GROUP_CREDS,	FIELD)		\
	X(getegid,	GROUP_CREDS,	FIELD)

/* These store a real, an effective and a saved id. The function is locate_NAME() too. */
#define FOR_EACH_ID_SET_CALL(X)				\
	X(getresuid,	GROUP_CREDS,	FIELD)		\
	X(getresgid,	GROUP_CREDS,	FIELD)

/*
 * These take arguments of their own, so the function is the wrapper, in preload/. The kind tells
 * the profiler how to read the first argument. --raw serves the thread's CLOCK.
 */
#define FOR_EACH_TIME_CALL(X)				\
	X(clock_gettime, GROUP_CPUTIME,	CLOCK)		\
	X(clock,	GROUP_CPUTIME,	CLOCK)		\
	X(getrusage,	GROUP_CPUTIME,	USAGE)		\
	X(times,	GROUP_CPUTIME,	USAGE)

/* The vDSO answers these. The wrappers are in preload/random.c. */
#define FOR_EACH_RANDOM_CALL(X)				\
	X(getrandom,	GROUP_RANDOM,	RANDOM)		\
	X(getentropy,	GROUP_RANDOM,	RANDOM)

/* Wrapped for other reasons: to reach the calls above by number, and to notice seccomp. */
#define FOR_EACH_GATEWAY(X)				\
	X(syscall,	0,		GATEWAY)	\
	X(prctl,	0,		GATEWAY)

/* Only noticed, in preload/noticed.c. The I/O library has wrappers of its own for them. */
#define FOR_EACH_NOTICED(X)				\
	X(unshare,	0,		NOTICED)	\
	X(mlockall,	0,		NOTICED)

/* clang-format on */

#define FOR_EACH_IDENTITY_CALL(X) FOR_EACH_ID_CALL(X) FOR_EACH_ID_SET_CALL(X)
#define FOR_EACH_CALL(X) FOR_EACH_IDENTITY_CALL(X) FOR_EACH_TIME_CALL(X)
#define FOR_EACH_SYMBOL(X) \
	FOR_EACH_CALL(X) FOR_EACH_RANDOM_CALL(X) FOR_EACH_GATEWAY(X) FOR_EACH_NOTICED(X)

/* These are functions of libc's alone. */
#define NO_SYSCALL (-1)
#define SYS_clock NO_SYSCALL
#define SYS_getentropy NO_SYSCALL
#define SYS_syscall NO_SYSCALL

#endif
