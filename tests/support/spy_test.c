// SPDX-License-Identifier: MIT
/* The other tests' proofs are only as good as the spy's counts. */
#include "spy.h"

#include "test.h"

static void use_cells_for_two_rounds(void)
{
	for (int i = 0; i < 2 * SPY_CELLS; i++)
		spy_proves_bypass(spy_begin());
}

TEST(a_count_stays_while_others_use_every_cell, .start = STOPPED)
{
	struct spy_cell *cell = spy_begin();

	sys(SYS_getppid);
	CHECK_EQ(spy_end(cell), 1);
	finish_thread(start_thread(use_cells_for_two_rounds));
	CHECK_EQ(spy_count(cell, SYS_getppid), 1);
	CHECK_EQ(cell->total, 2);
}
