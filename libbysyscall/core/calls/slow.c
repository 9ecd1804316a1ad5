// SPDX-License-Identifier: MIT
/* The one way out of every fast path: enrol if that is due, read again, and open the gate. */
#include "core/connect/enrol.h"
#include "fallback.h"

/* An attempt costs as much as some ten syscalls, so failures earn a doubling number of misses. */
#define LONGEST_BACKOFF 4096

/* With BYSYSCALL_ENROL=hot, calls that a thread leaves to the kernel first. */
#define HOT_PROCESS 400
#define HOT_THREAD 100

static bool must_stay_shut(enum call call)
{
	return is_counting() || (LOAD(process.traced_threads) && (need_of[call] & ID_NEEDS));
}

/*
 * The gate first gets a value that matches no key. Whoever shuts the gates, be it a fork, the
 * command or another thread, either does so after that, or has already given us cause to stop.
 */
static void open_gate(enum route route, enum call call)
{
	const uint64_t epoch = LOAD(process.epoch);
	uint64_t *gate = gate_of(route, call), claimed = ~epoch;
	bool may_open;

	if (must_stay_shut(call) || LOAD(*gate) == epoch)
		return;
	__atomic_store_n(gate, claimed, __ATOMIC_SEQ_CST);
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	may_open = LOAD(process.epoch) == epoch && !must_stay_shut(call) && !is_paused() &&
		   !seccomp_refused(need_of[call]);
	__atomic_compare_exchange_n(gate, &claimed, may_open ? epoch : 0, false, __ATOMIC_SEQ_CST,
				    __ATOMIC_RELAXED);
}

/* REASON_UNKNOWN_ID if an enrolment might help. */
static enum reason try_to_read(struct thread *thread, enum route route, enum call call,
			       reader *read, void *answer)
{
	return known_fallback_reason(thread, route, call)
		       ?: thread_may(thread, need_of[call], &process.epoch) &&
				  (!read || read(thread, call, answer))
			  ? REASON_NONE
			  : REASON_UNKNOWN_ID;
}

static enum reason miss_for_a_while(struct thread *thread, enum reason reason, unsigned int calls)
{
	thread->failure = reason;
	STORE(thread->wait, calls);
	return reason;
}

static enum reason enrol_and_read(struct thread *thread, enum route route, enum call call,
				  reader *read, void *answer)
{
	/* Read once: a signal handler, or a task that shares this TLS, may change these. */
	const unsigned int wait = LOAD(thread->wait), backoff = LOAD(thread->backoff);
	enum reason failure;

	if (wait)
		return miss_for_a_while(thread, thread->failure ?: REASON_BUSY, wait - 1);
	if (options.waits_until_hot && !thread->has_waited) {
		thread->has_waited = true;
		return miss_for_a_while(thread, REASON_NOT_HOT,
					(LOAD(connection) ? HOT_PROCESS : HOT_THREAD) - 1);
	}
	failure = enrol(thread) ?: try_to_read(thread, route, call, read, answer);
	if (!failure || failure == REASON_REFUSED || failure == REASON_NOT_SERVED) {
		STORE(thread->backoff, 0);
		return failure;
	}
	STORE(thread->backoff, backoff < LONGEST_BACKOFF ? 2 * backoff + !backoff : backoff);
	return miss_for_a_while(thread, failure, backoff);
}

enum reason read_or_enrol(struct thread *thread, enum route route, enum call call, reader *read,
			  void *answer)
{
	enum reason failure = try_to_read(thread, route, call, read, answer);

	if (failure == REASON_UNKNOWN_ID)
		failure = enrol_and_read(thread, route, call, read, answer);
	if (failure || (LOAD(thread->unchecked) & need_of[call]))
		return failure ?: REASON_TRACED;
	open_gate(route, call);
	return REASON_NONE;
}

void note_tracers_answer(struct thread *thread, enum call call, bool agrees)
{
	if (agrees)
		__atomic_and_fetch(&thread->unchecked, ~need_of[call], __ATOMIC_RELAXED);
	else
		seccomp_note_refusals(need_of[call]);
}
