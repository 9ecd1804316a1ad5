/* SPDX-License-Identifier: MIT */
/* What follow.c prepares for the tracer. */
#ifndef BYSYSCALL_RAW_TRACER_H
#define BYSYSCALL_RAW_TRACER_H

#include "follow.h"

/* One mapping, shared with the process that is about to exec. */
struct tracer {
	char stack[14336];
	int pid, target;
	/* Futex words. The kernel clears the second if the tracer dies. */
	int may_attach, attaching;
	/* Why the tracer has not attached, or NULL once it has. */
	const char *refusal;
	/* The arguments of the exec. A vfork parent reuses their memory as soon as that succeeds.
	 */
	int directory;
	const char *path;
	char name[256];
	struct plan plan;
};

/* inject.c: the tracer's main function. */
int trace_exec(void *tracer);

/* check_exec.c: why the exec must not be traced, or NULL. Only a task with its own descriptors may
 * ask. */
const char *why_files_are_unpatchable(const struct tracer *tracer);

#endif
