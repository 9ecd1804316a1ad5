// SPDX-License-Identifier: MIT
/* clock_gettime() for the CPU clocks, and clock(). */
#include "interpose.h"
#include "timekeeper.h"

/* A negative clock id holds the complement of a pid or tid, or of zero for the caller's own. */
#define CLOCK_OWNER(clock) ((__u32) ~((clock) >> 3))
#define CLOCK_IS_OF_THREAD(clock) ((clock)&4)
#define CLOCK_IS_RUNTIME(clock) (((clock)&3) == 2)

static THREAD_LOCAL struct cpu_sample samples[SCOPES];

static ALWAYS_INLINE bool read_total(enum scope scope, const uint64_t *gate, void *total)
{
	return sample_read(OWN_CLOCKS, &samples[scope], scope, gate, total);
}

static void renew_total(enum scope scope, void *total)
{
	clockid_t clock =
		scope == SCOPE_THREAD ? CLOCK_THREAD_CPUTIME_ID : CLOCK_PROCESS_CPUTIME_ID;

	sample_begin(OWN_CLOCKS, &samples[scope], scope);
	*(uint64_t *)total = sample_finish(OWN_CLOCKS, &samples[scope], scope, read_clock(clock));
}

static NOINLINE int pass_on(clockid_t clock, struct timespec *time)
{
	return (int)forward(BY_NAME, CALL_clock_gettime, 0, clock, (long)time, 0);
}

static NOINLINE int cpu_clock_slowly(clockid_t clock, struct timespec *time, enum scope scope)
{
	struct high_water highest;
	uint64_t total;

	if (!has_tls())
		return pass_on(clock, time);
	if (!buffer_is_sound(time, sizeof(*time)))
		count_call(CALL_clock_gettime, REASON_NEW_BUFFER);
	else if (time_slowly(CALL_clock_gettime, scope, read_total, renew_total, &total))
		return give_timespec(time, total);

	highest = fallback_begin(scope);
	if (pass_on(clock, time))
		return -1;
	fallback_finish(scope);
	buffer_was_written(time, sizeof(*time));
	return give_timespec(time, above_high_water(&highest, nanoseconds(time)));
}

static ALWAYS_INLINE int cpu_clock(clockid_t clock, struct timespec *time, enum scope scope)
{
	uint64_t total;

	if (time_quickly(CALL_clock_gettime, scope, read_total, &total, time, sizeof(*time)))
		return give_timespec(time, total);
	return cpu_clock_slowly(clock, time, scope);
}

/* Out of line, so that the other clocks need no stack frame. */
static NOINLINE int thread_clock(clockid_t clock, struct timespec *time)
{
	return cpu_clock(clock, time, SCOPE_THREAD);
}

static NOINLINE int process_clock(clockid_t clock, struct timespec *time)
{
	return cpu_clock(clock, time, SCOPE_PROCESS);
}

static NOINLINE int clock_by_id(clockid_t clock, struct timespec *time)
{
	__u32 owner = CLOCK_OWNER(clock);

	if (!CLOCK_IS_RUNTIME(clock) || !has_tls())
		return pass_on(clock, time);
	/* Learn our own ids. If that fails, so will the fast path. */
	if (!thread_may(&self, 0, gate_of(BY_NAME, CALL_clock_gettime)))
		time_admit(CALL_clock_gettime);
	if (CLOCK_IS_OF_THREAD(clock))
		return !owner || owner == self.tid ? thread_clock(clock, time)
						   : pass_on(clock, time);
	return !owner || owner + LOAD(process.epoch) == LOAD(process.pid)
		       ? process_clock(clock, time)
		       : pass_on(clock, time);
}

static int wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
	next_function *libc = LOAD(next_functions[CALL_clock_gettime]);

	if (clock == CLOCK_THREAD_CPUTIME_ID)
		return thread_clock(clock, time);
	if (clock == CLOCK_PROCESS_CPUTIME_ID)
		return process_clock(clock, time);
	if (!likely(clock >= 0))
		return clock_by_id(clock, time);
	return likely(libc) ? ((clock_function *)(void (*)(void))libc)(clock, time)
			    : pass_on(clock, time);
}
INTERPOSE(clock_gettime, wrap_clock_gettime);

/* glibc 2.17's clock() counts whole ticks, and so would fall behind what we have answered. */
static clock_t precise_clock(void)
{
	struct timespec time;

	return pass_on(CLOCK_PROCESS_CPUTIME_ID, &time)
		       ? -1
		       : (clock_t)(nanoseconds(&time) / MICROSECOND);
}

static NOINLINE clock_t clock_slowly(void)
{
	struct high_water highest;
	uint64_t total;
	clock_t answer;

	if (!has_tls())
		return forward(BY_NAME, CALL_clock, 0, 0, 0, 0);
	if (time_slowly(CALL_clock, SCOPE_PROCESS, read_total, renew_total, &total))
		return (clock_t)(total / MICROSECOND);
	highest = fallback_begin(SCOPE_PROCESS);
	answer = highest.total && !next_is_foreign[CALL_clock]
			 ? precise_clock()
			 : forward(BY_NAME, CALL_clock, 0, 0, 0, 0);
	fallback_finish(SCOPE_PROCESS);
	return answer < 0
		       ? answer
		       : (clock_t)(above_high_water(&highest, answer * MICROSECOND) / MICROSECOND);
}

static clock_t wrap_clock(void)
{
	uint64_t total;

	if (time_quickly(CALL_clock, SCOPE_PROCESS, read_total, &total, NULL, 0))
		return (clock_t)(total / MICROSECOND);
	return clock_slowly();
}
INTERPOSE(clock, wrap_clock);
