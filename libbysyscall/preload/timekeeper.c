// SPDX-License-Identifier: MIT
/* Taking samples, and doing without them. */
#include "timekeeper.h"
#include "core/connect/enrol.h"
#include "core/options.h"

THREAD_LOCAL struct timekeeper timekeeper;

void forget_parents_time(void)
{
	/* A handler may have taken samples here already. Counting a fallback ends them. */
	timekeeper.epoch = 0;
	timekeeper.high_water.fallbacks++;
	process.high_water = (struct high_water){ .fallbacks = process.high_water.fallbacks + 1 };
	process.user_ticks = process.system_ticks = 0;
}

enum reason time_admit(enum call call)
{
	return read_or_enrol(&self, BY_NAME, call, NULL, NULL);
}

/* In a new thread or a forked child. A handler may get there first, and use the new one. */
static void reset_high_water(uint64_t old_epoch, uint64_t epoch)
{
	struct high_water *highest = &timekeeper.high_water;
	uint64_t *const levels[] = { &highest->total, &highest->user, &highest->system,
				     &highest->kernel_total };

	for (size_t i = 0; i < sizeof(levels) / sizeof(levels[0]); i++)
		store_while(&timekeeper.epoch, old_epoch, levels[i], 0);
	/* Whatever was answered before there was a high-water mark was a fallback. */
	__atomic_add_fetch(&highest->fallbacks, 1, __ATOMIC_RELAXED);
	store_while(&timekeeper.epoch, old_epoch, &timekeeper.epoch, epoch);
}

bool time_slowly(enum call call, enum scope scope, sample_reader *read, sample_renewer *renew,
		 void *answer)
{
	const uint64_t key = LOAD(self.key);
	enum reason outcome = time_admit(call);
	uint64_t epoch, marks_epoch;

	/* The light hooks miss an inline PR_SET_TSC. An enrolment sees it, so first use renews. */
	if (!outcome && LOAD(timekeeper.epoch) != LOAD(process.epoch) && LOAD(self.key) == key &&
	    !enrol(&self))
		outcome = time_admit(call);
	if (outcome) {
		count_call(call, outcome);
		return false;
	}
	epoch = timekeeper_enter();
	marks_epoch = LOAD(timekeeper.epoch);
	if (marks_epoch != epoch)
		reset_high_water(marks_epoch, epoch);
	/* Counting keeps the fast path shut, so that the sample has not been tried yet. */
	if (!is_counting() || !read(scope, &process.epoch, answer)) {
		renew(scope, answer);
		outcome = REASON_SAMPLING;
	}
	count_call(call, outcome);
	return timekeeper_leave(epoch);
}

/* Before the kernel is asked, so that it cannot say less than kernel_total to the high-water mark's
 * owner. */
struct high_water fallback_begin(enum scope scope)
{
	const struct high_water *highest = high_water_of(OWN_CLOCKS, scope);

	if (scope == SCOPE_THREAD && timekeeper.epoch != LOAD(process.epoch))
		return (struct high_water){ 0 };
	return (struct high_water){ .total = LOAD(highest->total),
				    .user = LOAD(highest->user),
				    .system = LOAD(highest->system),
				    .kernel_total = LOAD(highest->kernel_total) };
}

/*
 * The caller may be a vfork child, so it must not raise the high-water mark. It breaks the samples
 * instead, and the next answer comes from the kernel too. Pairs with the acquire in sample_begin().
 */
void fallback_finish(enum scope scope)
{
	if (LOAD(process.epoch))
		__atomic_add_fetch(&high_water_of(OWN_CLOCKS, scope)->fallbacks, 1,
				   __ATOMIC_RELEASE);
}
