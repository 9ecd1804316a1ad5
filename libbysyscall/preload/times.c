// SPDX-License-Identifier: MIT
/* times(). It counts in ticks of 10 ms, so the sample's own figures serve unchanged. */
#include <sys/times.h>

#include "interpose.h"
#include "timekeeper.h"

struct reading {
	struct tms times;
	clock_t elapsed;
};

static THREAD_LOCAL struct cpu_sample sample;
static THREAD_LOCAL struct tms sampled_times;

/* Another thread's sample may be newer than ours. */
static ALWAYS_INLINE void give(struct reading *answer)
{
	answer->times.tms_utime = (clock_t)LOAD(process.user_ticks);
	answer->times.tms_stime = (clock_t)LOAD(process.system_ticks);
	answer->elapsed = (clock_t)LOAD(process.elapsed_ticks);
}

static ALWAYS_INLINE bool read_times(enum scope scope, const uint64_t *gate, void *answer)
{
	uint64_t born = sample_open(&sample), unused;

	((struct reading *)answer)->times = sampled_times;
	if (!sample_holds(OWN_CLOCKS, &sample, born, scope, gate, &unused))
		return false;
	give(answer);
	return true;
}

static void renew_times(enum scope scope, void *answer)
{
	struct tms *times = &((struct reading *)answer)->times;

	sample_begin(OWN_CLOCKS, &sample, scope);
	/* After the events, which pairs with on_wait(), and before a waiter can reap and exit. */
	if (table_load(&LOAD(self.activity)->child_waiters) || LOAD(self.found_a_wait))
		draft_discard(&sample);
	raise_to(scope, &process.elapsed_ticks, sys(SYS_times, times));
	raise_to(scope, &process.user_ticks, times->tms_utime);
	raise_to(scope, &process.system_ticks, times->tms_stime);
	draft_copy(&sample.born, &sampled_times, times, sizeof(*times));
	draft_publish(&sample);
	give(answer);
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

	if (!has_tls())
		return forward(BY_NAME, CALL_times, 0, (long)times, 0, 0);
	if (times && !buffer_is_sound(times, sizeof(*times)))
		count_call(CALL_times, REASON_NEW_BUFFER);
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

	if (time_quickly(CALL_times, SCOPE_PROCESS, read_times, &reading, times,
			 times ? sizeof(*times) : 0))
		return hand_over(&reading, times);
	return times_slowly(times);
}
INTERPOSE(times, wrap_times);
