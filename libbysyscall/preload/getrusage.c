// SPDX-License-Identifier: MIT
/* getrusage() for the calling thread or process. The counters are the sample's own. */
#include <sys/resource.h>

#include "core/seccomp/seccomp.h"
#include "interpose.h"
#include "timekeeper.h"

#define TRIES 3

/* struct rusage, with its counters gathered. */
struct usage {
	struct timeval user, system;
	struct {
		long words[14];
	} counters;
};

static THREAD_LOCAL struct {
	struct cpu_sample sample;
	struct usage usage;
	unsigned int heeded_fallbacks;
} latest[SCOPES];

static ALWAYS_INLINE uint64_t from_timeval(struct timeval time)
{
	return time.tv_sec * SECOND + time.tv_usec * MICROSECOND;
}

static ALWAYS_INLINE struct timeval to_timeval(uint64_t time)
{
	return (struct timeval){ (time_t)(time / SECOND), (long)(time % SECOND / MICROSECOND) };
}

static ALWAYS_INLINE uint64_t larger(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/* New time is system time until that has caught up with the kernel's, and then user time. */
static ALWAYS_INLINE void split(enum scope scope, uint64_t total, uint64_t kernel_system,
				struct usage *answer)
{
	struct high_water *highest = high_water_of(OWN_CLOCKS, scope);
	uint64_t user = LOAD(highest->user), system = LOAD(highest->system);

	if (total > user + system) {
		system = raise_to(scope, &highest->system,
				  kernel_system < total - user ? kernel_system : total - user);
		user = raise_to(scope, &highest->user, total - (system < total ? system : total));
	}
	answer->user = to_timeval(user);
	answer->system = to_timeval(system);
}

static ALWAYS_INLINE bool read_usage(enum scope scope, const uint64_t *gate, void *answer)
{
	const struct cpu_sample *sample = &latest[scope].sample;
	uint64_t born = sample_open(sample), estimate;
	uint64_t kernel_system = from_timeval(latest[scope].usage.system);

	((struct usage *)answer)->counters = latest[scope].usage.counters;
	if (!sample_holds(OWN_CLOCKS, sample, born, scope, gate, &estimate))
		return false;
	split(scope, settle_estimate(OWN_CLOCKS, scope, estimate), kernel_system, answer);
	return true;
}

/*
 * RUSAGE_THREAD is as old as the last tick, unless the clock has just been read. The program has
 * not asked for that call, so this gives zero if a filter may refuse it.
 */
static uint64_t refresh_thread_clock(void)
{
	struct timespec time = { 0 };
	long result = -EAGAIN;

	if (!own_calls_begin())
		return 0;
	for (int tries = 0; result == -EAGAIN && tries < TRIES; tries++) {
		struct guard guard;

		if (seccomp_check_slot(NEED_CPUTIME, &guard))
			result = guarded_call(guard, SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID,
					      (long)&time, 0, 0, 0);
	}
	own_calls_end();
	return nanoseconds(&time);
}

static void renew_usage(enum scope scope, void *answer)
{
	struct high_water *highest = high_water_of(OWN_CLOCKS, scope);
	struct cpu_sample *sample = &latest[scope].sample;
	unsigned int fallbacks = sample_begin(OWN_CLOCKS, sample, scope);
	struct usage usage = { 0 };
	uint64_t total = scope == SCOPE_THREAD ? refresh_thread_clock() : 0;

	if (total) {
		total = sample_measure(OWN_CLOCKS, sample, scope, total);
		sys(SYS_getrusage, RUSAGE_THREAD, &usage);
	} else {
		sys(SYS_getrusage, scope == SCOPE_THREAD ? RUSAGE_THREAD : RUSAGE_SELF, &usage);
		total = sample_measure(OWN_CLOCKS, sample, scope,
				       from_timeval(usage.user) + from_timeval(usage.system));
		if (scope == SCOPE_THREAD)
			draft_discard(sample);
	}
	/* The program may have seen the kernel's own split. */
	if (fallbacks != LOAD(latest[scope].heeded_fallbacks)) {
		raise_to(scope, &highest->user, from_timeval(usage.user));
		raise_to(scope, &highest->system, from_timeval(usage.system));
		signal_fence();
		STORE(latest[scope].heeded_fallbacks, fallbacks);
	}
	draft_copy(&sample->born, &latest[scope].usage, &usage, sizeof(usage));
	draft_publish(sample);
	((struct usage *)answer)->counters = usage.counters;
	split(scope, total, from_timeval(usage.system), answer);
}

static NOINLINE int pass_on(int who, struct usage *usage)
{
	return (int)forward(BY_NAME, CALL_getrusage, 0, who, (long)usage, 0);
}

static NOINLINE int usage_slowly(int who, struct usage *usage, enum scope scope)
{
	uint64_t user, system;
	struct high_water highest;

	if (!has_tls())
		return pass_on(who, usage);
	if (!buffer_is_sound(usage, sizeof(*usage)))
		count_call(CALL_getrusage, REASON_NEW_BUFFER);
	else if (time_slowly(CALL_getrusage, scope, read_usage, renew_usage, usage))
		return 0;

	highest = fallback_begin(scope);
	/* Or the answer could be a tick behind the clock that we last gave. */
	if (scope == SCOPE_THREAD && highest.total)
		refresh_thread_clock();
	if (pass_on(who, usage))
		return -1;
	fallback_finish(scope);
	buffer_was_written(usage, sizeof(*usage));

	/* Loosely, since some kernels keep these two apart from the clock. */
	user = from_timeval(usage->user);
	system = from_timeval(usage->system);
	if (user + system >= highest.kernel_total / 2) {
		usage->user = to_timeval(larger(user, highest.user));
		usage->system = to_timeval(larger(system, highest.system));
	}
	return 0;
}

static ALWAYS_INLINE int answer_usage(int who, struct usage *usage, enum scope scope)
{
	if (time_quickly(CALL_getrusage, scope, read_usage, usage, usage, sizeof(*usage)))
		return 0;
	return usage_slowly(who, usage, scope);
}

static int wrap_getrusage(int who, struct usage *usage)
{
	if (who == RUSAGE_SELF)
		return answer_usage(who, usage, SCOPE_PROCESS);
	if (who == RUSAGE_THREAD)
		return answer_usage(who, usage, SCOPE_THREAD);
	return pass_on(who, usage);
}
INTERPOSE(getrusage, wrap_getrusage);
