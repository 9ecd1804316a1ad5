/* SPDX-License-Identifier: MIT */
/* What a seccomp filter can take away. required_syscalls.h lists the syscalls behind each bit. */
#ifndef BYSYSCALL_NEEDS_H
#define BYSYSCALL_NEEDS_H

#include "calls.h"

#define NEED_POSITION(name, group, kind) NEED_POSITION_##name,
#define NEED_BIT(name, group, kind) NEED_##name = 1 << NEED_POSITION_##name,

enum {
	FOR_EACH_IDENTITY_CALL(NEED_POSITION)
};

enum need {
	/* To answer this call. */
	FOR_EACH_IDENTITY_CALL(NEED_BIT) NEED_CPUTIME = 1 << 13,
	NEED_RANDOM = 1 << 14,
	NEED_ENROL = 1 << 15,
	/* To read a file. The dynamic loader has done that under any filter that we inherit. */
	NEED_OPEN = 1 << 16,
	NEED_TABLE = 1 << 17,
	/* The two ways to the table's descriptor. */
	NEED_PIN = 1 << 18,
	NEED_BROKER = 1 << 19,
	NEED_REPORT = 1 << 20,
	NEED_BUFFERS = 1 << 21, /* to check a pointer of the program's */
	/* The I/O modes. */
	NEED_FILES = 1 << 22,
	NEED_PATHS = 1 << 23,
	NEED_SOCKETS = 1 << 24,
	NEED_FLUSHER = 1 << 25,
	NEED_RING = 1 << 26,
	NEED_DATAGRAMS = 1 << 27,
	NEED_PACKETS = 1 << 28,
	NEED_LOCAL = 1 << 29,
	NEED_RAW = 1 << 30,
	/* Never under a filter that we know of. */
	NEED_FREEDOM = 1U << 31,
};

#define ID_NEEDS (NEED_CPUTIME - 1)
#define ANSWER_NEEDS (NEED_ENROL - 1)
#define CORE_NEEDS (ANSWER_NEEDS | NEED_TABLE | NEED_BUFFERS)
#define CONNECT_NEEDS (NEED_ENROL | NEED_TABLE | NEED_PIN | NEED_BROKER)
#define IO_NEEDS (NEED_RAW - NEED_FILES)
/* All that a thread can lose once its process has connected. */
#define THREAD_NEEDS (CORE_NEEDS | NEED_ENROL | NEED_OPEN | NEED_REPORT | IO_NEEDS)

#endif
