/* SPDX-License-Identifier: MIT */
/* Putting the runtime into the next program. The command and the runtime both do this. */
#ifndef BYSYSCALL_RAW_FOLLOW_H
#define BYSYSCALL_RAW_FOLLOW_H

#include <elf.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "messages.h"

#define LOADER "/lib64/ld-linux-x86-64.so.2"

/* The runtime finds its plan under this key in its auxiliary vector. */
#define AT_PLAN 0xb75ca11

/* A program may exec a later release's runtime, so this only ever grows, into the spare bytes. */
struct plan {
	/* How the kernel would have started the program. */
	uint64_t entry, stack, signal_mask;
	int64_t tracer;
	/* The root directory where the paths below mean what they did. */
	uint64_t root_device, root_inode;
	bool answers, strict, stats;
	bool is_first; /* the command's own child, which need not run if the hook is broken */
	char spare[60];
	char runtime[PATH_MAX];
	char hook[PATH_MAX]; /* or empty */
};

/* follow.c */
struct tracer;

/*
 * Call with signals blocked, just before an execveat() with these arguments. Returns NULL if the
 * program will run without the runtime, after saying so. If the exec fails, call follow_cancel().
 */
struct tracer *follow_exec(const struct plan *plan, int directory, const char *path, int flags);
void follow_cancel(struct tracer *tracer);

#endif
