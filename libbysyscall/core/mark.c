// SPDX-License-Identifier: MIT
#include "mark.h"

#include <stdbool.h>

#include "compiler.h"

/* These change only after the old table has been blanked, and the pointer goes last. */
static const struct marks *marks;
static __u64 instance;
static __u32 family;
static __u16 cell, fewest_filters;
static union mark harmless; /* the last value known to be */

void mark_follow(const union chunk *chunk, const struct inquiry *reply)
{
	if (!chunk || reply->call.instance == LOAD(instance))
		return;
	STORE(family, (__u32)reply->family);
	STORE(cell, reply->mark_cell % MARK_CELLS);
	STORE(fewest_filters, (__u16)reply->fewest_filters);
	STORE(harmless.whole, reply->mark.whole);
	STORE(instance, reply->call.instance);
	__atomic_store_n(&marks, (const struct marks *)chunk, __ATOMIC_RELEASE);
}

__u64 mark_instance(void)
{
	return LOAD(instance);
}

/* The family must not have had a turn at the cell since, whether we can still see that or not. */
static bool is_others_doing(union mark before, union mark now)
{
	return before.family != LOAD(family) && now.family != LOAD(family) &&
	       (__u16)(now.turn - before.turn) <= 1;
}

enum mark_state mark_check(void)
{
	const struct marks *table = __atomic_load_n(&marks, __ATOMIC_ACQUIRE);
	union mark before, now;
	bool has_changed;
	__u64 state;

	if (!table)
		return MARK_ABSENT;
	state = __atomic_load_n(&table->state, __ATOMIC_ACQUIRE);
	if (state != MARKS_CURRENT && state != MARKS_FORMER)
		return MARK_UNWATCHED;
	before.whole = __atomic_load_n(&harmless.whole, __ATOMIC_ACQUIRE);
	now.whole = LOAD(table->cells[LOAD(cell)].whole);
	has_changed = (now.whole != before.whole && !is_others_doing(before, now)) ||
		      (state == MARKS_FORMER &&
		       LOAD(table->census[CENSUS_INDEX(LOAD(family))]) > LOAD(fewest_filters));

	/* Another thread may have moved on to a new table meanwhile. */
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	if (LOAD(table->state) != state)
		return MARK_UNWATCHED;
	if (has_changed)
		return MARK_CHANGED;
	if (now.whole != before.whole)
		__atomic_compare_exchange_n(&harmless.whole, &before.whole, now.whole, false,
					    __ATOMIC_RELEASE, __ATOMIC_RELAXED);
	return MARK_UNCHANGED;
}
