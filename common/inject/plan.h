/* SPDX-License-Identifier: MIT */
/* What one program's runtime hands to the next, over an exec. */
#ifndef BYSYSCALL_RAW_PLAN_H
#define BYSYSCALL_RAW_PLAN_H

#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* The runtime's file. Its helpers are in the same folder. */
#define RUNTIME_NAME "bysyscall-runtime"
#define SCANNER_NAME "bysyscall-scan"
#define HOST_NAME "bysyscall-raw"

/*
 * The runtime starts only if the program's limits leave this much memory, so that the little it
 * keeps is not what the program lacks later.
 */
#define HEADROOM (128UL << 20)
#define NO_HEADROOM "its limits on memory leave under 128 MiB"

/* The tracer keeps the old program's memory, and so the cache, alive until it gets this signal. */
#define TRACER_RELEASE SIGURG

/* The runtime's first steps use so much of the program's stack, below the plan. */
#define START_STACK 2048

#define NO_CACHE (-1)

/* A program may exec a later release's runtime, so this only ever grows, into the spare bytes. */
struct plan {
	/* How the kernel would have started the program. */
	uint64_t entry, stack;
	uint64_t spare_word;
	int64_t tracer;
	/* The root directory where the paths below mean what they did. */
	uint64_t root_device, root_inode;
	bool answers, strict, stats;
	bool is_first; /* the command's own child, which need not run if the hook is broken */
	int32_t cache;
	int32_t ptracer;     /* the program's own PR_SET_PTRACER, which ours replaces */
	bool ignores_sigsys; /* under --strict, where the kernel is not told */
	char spare[51];
	char runtime[PATH_MAX];
	char hook[PATH_MAX]; /* or empty */
};

#endif
