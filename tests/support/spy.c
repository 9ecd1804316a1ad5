// SPDX-License-Identifier: MIT
#include "spy.h"

#include "test.h"

static struct spy *spy;

void spy_attach(void)
{
	spy = mmap(NULL, sizeof(*spy), PROT_READ | PROT_WRITE, MAP_SHARED, SPY_FD, 0);
	CHECK(spy != MAP_FAILED);
}

struct spy_cell *spy_begin(void)
{
	unsigned int index = __atomic_fetch_add(&spy->cells_taken, 1, __ATOMIC_RELAXED) % SPY_CELLS;

	memset(&spy->cells[index], 0, sizeof(spy->cells[index]));
	sys(spy->magic + index);
	return &spy->cells[index];
}

unsigned int spy_end(struct spy_cell *cell)
{
	/* A blind spy must not pass for proof of a bypass. */
	sys(SYS_getpgid, 0);
	sys(spy->magic + SPY_CELLS);
	CHECK(cell->by_number[SYS_getpgid]);
	return cell->total - 1;
}

unsigned int spy_count(const struct spy_cell *cell, int number)
{
	return cell->by_number[number];
}
