// SPDX-License-Identifier: MIT
#include "spy.h"

#include "test.h"

#define MOST_YIELDS 64

static struct spy *spy;

void spy_attach(void)
{
	spy = mmap(NULL, sizeof(*spy), PROT_READ | PROT_WRITE, MAP_SHARED, SPY_FD, 0);
	CHECK(spy != MAP_FAILED);
}

/* The kernel skips the spy, too, on a CPU where a task was preempted inside it, until that runs. */
struct spy_cell *spy_begin(void)
{
	unsigned int index = __atomic_fetch_add(&spy->cells_taken, 1, __ATOMIC_RELAXED) % SPY_CELLS;
	struct spy_cell *cell = &spy->cells[index];

	memset(cell, 0, sizeof(*cell));
	sys(spy->magic + index);
	for (int i = 0; i < MOST_YIELDS && !__atomic_load_n(&cell->has_begun, __ATOMIC_RELAXED);
	     i++) {
		sys(SYS_sched_yield);
		sys(spy->magic + index);
	}
	return cell;
}

static bool was_watching(const struct spy_cell *cell)
{
	sys(SYS_getpgid, 0);
	sys(spy->magic + SPY_CELLS);
	return cell->by_number[SYS_getpgid];
}

unsigned int spy_end(struct spy_cell *cell)
{
	/* A blind spy must not pass for proof of a bypass. */
	CHECK(was_watching(cell));
	return cell->total - 1;
}

bool spy_proves_bypass(struct spy_cell *cell)
{
	return was_watching(cell) && cell->total == 1;
}

unsigned int spy_count(const struct spy_cell *cell, int number)
{
	return cell->by_number[number];
}
