// SPDX-License-Identifier: MIT
/* Which calls the fast paths may answer. */
#include "enrol.h"
#include "next.h"
#include "options.h"
#include "process.h"
#include "seccomp.h"

enum reason permanent_fallback_reason(enum route route, enum call call)
{
	if (!__atomic_load_n(&options.ready, __ATOMIC_ACQUIRE))
		return REASON_TOO_EARLY;
	if (next_is_foreign[route == BY_NUMBER ? CALL_syscall : call])
		return REASON_INTERPOSED;
	/* We need the true monotonic clock, and libfaketime has its own. */
	if (group_of[call] == GROUP_CPUTIME && next_is_foreign[CALL_clock_gettime])
		return REASON_INTERPOSED;
	if (!(options.groups & group_of[call]))
		return REASON_OPTED_OUT;
	if (seccomp_refused(need_of[call]))
		return REASON_REFUSED;
	return seccomp_forbids() ? REASON_SECCOMP : REASON_NONE;
}

bool gates_should_open(void)
{
	return !LOAD(process->opened) && !is_counting() && !is_paused();
}

/* With signals blocked: after a handler's fork, this would open the child's with our epoch. */
void process_open_gates(void)
{
	if (!gates_should_open())
		return;
	STORE(process->opened, true);
	for (enum route route = 0; route < ROUTES; route++)
		for (enum call call = 0; call < SYMBOL_COUNT; call++)
			if (!permanent_fallback_reason(route, call))
				STORE(process->gates[route][call], LOAD(process->epoch));
	/* Another thread may have learnt of a filter meanwhile, or the command may have come. */
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	seccomp_note_refusals(seccomp_refused(ANSWER_NEEDS));
	if (is_counting() || is_paused() || seccomp_forbids()) {
		process_shut_gates();
		STORE(process->opened, false);
	}
}
