/* SPDX-License-Identifier: MIT */
/*
 * Putting the runtime into the next program. The command and the runtime both do this, so of libc
 * the code in this folder uses only the string functions that the runtime has.
 */
#ifndef BYSYSCALL_RAW_FOLLOW_H
#define BYSYSCALL_RAW_FOLLOW_H

#include "plan.h"

struct tracer;

/*
 * Call with signals blocked, just before an execveat() with these arguments. Returns NULL if the
 * program will run without the runtime, after saying so. If the exec fails, call follow_cancel().
 */
struct tracer *follow_exec(const struct plan *plan, int directory, const char *path, int flags);
void follow_cancel(struct tracer *tracer);

/* Why this process cannot start a task that uses the files beside the runtime, or NULL. */
const char *why_helpers_cannot_run(const struct plan *plan);

/* release.c: in the new program, lets the tracer end, and then removes all signs of it. */
void tracer_release(const struct plan *plan);
void tracer_reap(const struct plan *plan);

#endif
