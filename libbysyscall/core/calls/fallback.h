/* SPDX-License-Identifier: MIT */
/* Inline for the sake of raw/, which may use neither TLS nor vector registers. */
#ifndef BYSYSCALL_FALLBACK_H
#define BYSYSCALL_FALLBACK_H

#include "core/connect/thread.h"
#include "core/options.h"
#include "core/seccomp/seccomp.h"
#include "core/symbols/next.h"

/* A reason that no enrolment would cure. @thread may be NULL. */
static ALWAYS_INLINE enum reason known_fallback_reason(const struct thread *thread,
						       enum route route, enum call call)
{
	const enum reason state = __atomic_load_n(&connection, __ATOMIC_ACQUIRE);

	if (next_is_foreign[route == BY_NUMBER ? CALL_syscall : call])
		return REASON_INTERPOSED;
	/* We need the true monotonic clock, and libfaketime has its own. */
	if (group_of[call] == GROUP_CPUTIME && next_is_foreign[CALL_clock_gettime])
		return REASON_INTERPOSED;
	if (!(options.groups & group_of[call]))
		return REASON_OPTED_OUT;
	if (is_paused())
		return REASON_PAUSED;
	if (state)
		return state == REASON_NOT_HOT ? REASON_NONE : state;
	if (!(LOAD(table->header.groups) & group_of[call]))
		return REASON_NOT_SERVED;
	if (seccomp_refused(need_of[call]) ||
	    (thread && (LOAD(LOAD(thread->slot)->refused) & need_of[call]) &&
	     thread_may(thread, 0, &process.epoch)))
		return REASON_REFUSED;
	return REASON_NONE;
}

#endif
