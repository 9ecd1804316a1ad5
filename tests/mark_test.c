// SPDX-License-Identifier: MIT
/* The library's reading of a mark, in a table that this test writes as the hook would. */
#include <stdlib.h>

#include "core/mark.h"
#include "support/test.h"

#define OURS 0x1235
#define CELL 7

static struct marks table;

static void add_filter(__u32 family)
{
	table.cells[CELL] = mark_after_filter(table.cells[CELL], family);
}

static void enrol_with(__u32 fewest_filters)
{
	static __u64 instance;

	table.state = MARKS_CURRENT;
	mark_follow((const union chunk *)&table,
		    &(struct inquiry){ .fewest_filters = fewest_filters,
				       .mark_cell = CELL,
				       .mark = table.cells[CELL],
				       .family = OURS,
				       .call.instance = ++instance });
}

TEST(no_other_family_can_hide_our_filter, .start = STOPPED)
{
	unsigned int seed = test_seed(), false_alarms = 0;

	for (int round = 0; round < 100000; round++) {
		bool has_ours = false;

		enrol_with(1);
		for (int step = rand_r(&seed) % 4; step >= 0; step--) {
			const __u32 family = OURS + 2 * (rand_r(&seed) % 4);

			add_filter(family);
			has_ours |= family == OURS;
		}
		if (has_ours)
			CHECK_EQ(mark_check(), MARK_CHANGED);
		else
			false_alarms += mark_check() == MARK_CHANGED;
	}
	CHECK(false_alarms); /* or the families have not collided */
}

TEST(a_client_that_looks_now_and_then_is_not_alarmed_by_others, .start = STOPPED)
{
	enrol_with(1);
	for (__u32 other = OURS + 2; other < OURS + 200000; other += 2) {
		for (int i = 0; i < 20; i++)
			add_filter(other);
		CHECK_EQ(mark_check(), MARK_UNCHANGED);
	}
}

TEST(only_a_watched_table_is_believed, .start = STOPPED)
{
	CHECK_EQ(mark_check(), MARK_ABSENT);
	enrol_with(3);
	table.census[CENSUS_INDEX(OURS)] = 4; /* an exit counter, for now */
	CHECK_EQ(mark_check(), MARK_UNCHANGED);
	table.state = MARKS_UNWATCHED;
	CHECK_EQ(mark_check(), MARK_UNWATCHED);
	table.state = MARKS_FORMER;
	CHECK_EQ(mark_check(), MARK_CHANGED);
	table.census[CENSUS_INDEX(OURS)] = 3;
	CHECK_EQ(mark_check(), MARK_UNCHANGED);
	table.state = MARKS_UNUSED;
	CHECK_EQ(mark_check(), MARK_UNWATCHED);
}
