// SPDX-License-Identifier: MIT
/* times(). It counts in ticks of 10 ms, so the anchor's own figures serve unchanged. */
#include <sys/times.h>

#include "anchor.h"

/* Long enough for a running thread to get from the start of a wait to its end. */
#define SETTLING_TIME MILLISECOND
/* And for one that is stalled on the way. Only threads of a process that has reaped pay this. */
#define PARENTS_SETTLING_TIME (20 * MILLISECOND)

struct reading {
	struct tms times;
	clock_t elapsed;
};

static THREAD_LOCAL struct anchor anchor;
static THREAD_LOCAL struct tms sample;
static THREAD_LOCAL uint64_t quiet_since;

/* Another thread's anchor may be newer than ours. */
static ALWAYS_INLINE void give(struct reading *answer)
{
	answer->times = sample;
	answer->times.tms_utime = (clock_t)LOAD(process->user_ticks);
	answer->times.tms_stime = (clock_t)LOAD(process->system_ticks);
	answer->elapsed = (clock_t)LOAD(process->elapsed_ticks);
}

static ALWAYS_INLINE bool read_times(enum scope scope, const uint64_t *gate, void *answer)
{
	uint64_t now;

	if (!anchor_holds(&anchor, scope, gate, &now))
		return false;
	give(answer);
	return true;
}

extern char __libc_single_threaded __attribute__((weak));

static uint64_t settling_time(void)
{
	bool is_alone = &__libc_single_threaded && __libc_single_threaded;

	return !is_alone && (sample.tms_cutime || sample.tms_cstime) ? PARENTS_SETTLING_TIME
								     : SETTLING_TIME;
}

static void renew_times(enum scope scope, void *answer)
{
	struct anchor previous = anchor;

	anchor_begin(&anchor, scope);
	raise_to(scope, &process->elapsed_ticks, sys(SYS_times, &sample));
	raise_to(scope, &process->user_ticks, sample.tms_utime);
	raise_to(scope, &process->system_ticks, sample.tms_stime);
	give(answer);

	/* The hook runs when a wait begins or resumes. The children's times change a little later.
	 */
	if (anchor.activity != previous.activity || anchor.key != previous.key)
		quiet_since = anchor.born;
	if (anchor.born - quiet_since < settling_time())
		anchor.slot = NULL;
}

static ALWAYS_INLINE clock_t hand_over(const struct reading *reading, struct tms *times)
{
	if (times)
		*times = reading->times;
	return reading->elapsed;
}

static NOINLINE clock_t times_slowly(struct tms *times)
{
	struct reading reading;
	clock_t elapsed;

	if (times && !buffer_is_sound(times, sizeof(*times)))
		stats_count(CALL_times, REASON_NEW_BUFFER);
	else if (time_slowly(CALL_times, SCOPE_PROCESS, read_times, renew_times, &reading))
		return hand_over(&reading, times);

	elapsed = forward(BY_NAME, CALL_times, 0, (long)times, 0, 0);
	fallback_finish(SCOPE_PROCESS);
	if (times && !sys_failed(elapsed))
		buffer_was_written(times, sizeof(*times));
	return elapsed;
}

static clock_t wrap_times(struct tms *times)
{
	struct reading reading;

	if ((buffer_is_sound(times, sizeof(*times)) || !times) &&
	    time_quickly(CALL_times, SCOPE_PROCESS, read_times, &reading))
		return hand_over(&reading, times);
	return times_slowly(times);
}
INTERPOSE(times, wrap_times);
