// SPDX-License-Identifier: MIT
/* Taking anchors, and doing without them. */
#include "timekeeper.h"
#include "core/connect/enrol.h"
#include "core/options.h"

THREAD_LOCAL struct timekeeper timekeeper;

void forget_parents_time(void)
{
	/* A handler may have taken anchors here already. Counting a fallback ends them. */
	timekeeper.epoch = 0;
	timekeeper.high_water.fallbacks++;
	process.high_water = (struct high_water){ .fallbacks = process.high_water.fallbacks + 1 };
	process.user_ticks = process.system_ticks = 0;
}

enum reason time_admit(enum call call)
{
	return read_or_enrol(&self, BY_NAME, call, NULL, NULL);
}

/* In a new thread or a forked child. A handler may get there first, and use the new mark. */
static void reset_high_water(uint64_t old_epoch, uint64_t epoch)
{
	struct high_water *mark = &timekeeper.high_water;
	uint64_t *const levels[] = { &mark->total, &mark->user, &mark->system,
				     &mark->kernel_total };

	for (size_t i = 0; i < sizeof(levels) / sizeof(levels[0]); i++)
		store_while(&timekeeper.epoch, old_epoch, levels[i], 0);
	/* Whatever was answered before there was a high-water mark was a fallback. */
	__atomic_add_fetch(&mark->fallbacks, 1, __ATOMIC_RELAXED);
	store_while(&timekeeper.epoch, old_epoch, &timekeeper.epoch, epoch);
}

bool time_slowly(enum call call, enum scope scope, anchored_reader *read, anchor_renewer *renew,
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
	/* Counting keeps the fast path shut, so that the anchor has not been tried yet. */
	if (!is_counting() || !read(scope, &process.epoch, answer)) {
		renew(scope, answer);
		outcome = REASON_ANCHORING;
	}
	count_call(call, outcome);
	return timekeeper_leave(epoch);
}

/* Before the kernel is asked, so that it cannot say less than kernel_total to the high-water mark's
 * owner. */
struct high_water fallback_begin(enum scope scope)
{
	const struct high_water *mark = high_water_of(OWN_CLOCKS, scope);

	if (scope == SCOPE_THREAD && timekeeper.epoch != LOAD(process.epoch))
		return (struct high_water){ 0 };
	return (struct high_water){ .total = LOAD(mark->total),
				    .user = LOAD(mark->user),
				    .system = LOAD(mark->system),
				    .kernel_total = LOAD(mark->kernel_total) };
}

/*
 * The caller may be a vfork child, so it must not raise the high-water mark. It breaks the anchors
 * instead, and the next answer comes from the kernel too. Pairs with the acquire in anchor_begin().
 */
void fallback_finish(enum scope scope)
{
	if (LOAD(process.epoch))
		__atomic_add_fetch(&high_water_of(OWN_CLOCKS, scope)->fallbacks, 1,
				   __ATOMIC_RELEASE);
}
