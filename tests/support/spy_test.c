// SPDX-License-Identifier: MIT
/* The other tests' proofs are only as good as the spy's counts. */
#include "spy.h"

#include "test.h"

static void use_cells_for_two_rounds(void)
{
	for (int i = 0; i < 2 * SPY_CELLS; i++)
		spy_proves_bypass(spy_begin());
}

static void use_a_cell(void)
{
	spy_proves_bypass(spy_begin());
}

static void expect_a_count_to_stay(void)
{
	struct spy_cell *cell = spy_begin();

	sys(SYS_getppid);
	CHECK_EQ(spy_end(cell), 1);
	finish_thread(start_thread(use_cells_for_two_rounds));
	finish(start_fork(use_cells_for_two_rounds));
	CHECK_EQ(spy_count(cell, SYS_getppid), 1);
	CHECK_EQ(cell->total, 2);
}

TEST(a_count_stays_while_others_use_every_cell, .start = STOPPED)
{
	expect_a_count_to_stay();
}

TEST(a_count_stays_when_threads_that_have_ended_hold_every_cell, .start = STOPPED)
{
	for (int i = 0; i < SPY_CELLS; i++)
		finish_thread(start_thread(use_a_cell));
	expect_a_count_to_stay();
}
