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

/*
 * A cell is a thread's until its next one, or others that poll would come round to it while that
 * thread is preempted. Ended threads keep theirs, so a full round takes the next regardless.
 */
static struct spy_cell *take_cell(void)
{
	static __thread struct spy_cell *held;
	static __thread __u32 held_ticket;
	struct spy_cell *cell;
	__u32 ticket;
	int tries = 0;

	do {
		ticket = __atomic_add_fetch(&spy->cells_taken, 1, __ATOMIC_RELAXED);
		cell = &spy->cells[ticket % SPY_CELLS];
	} while (!__sync_bool_compare_and_swap(&cell->ticket, 0, ticket) && tries++ < SPY_CELLS);
	if (held)
		__sync_bool_compare_and_swap(&held->ticket, held_ticket, 0);
	held = cell;
	held_ticket = cell->ticket = ticket;
	cell->thread = cell->is_in_check = cell->total = 0;
	memset(cell->by_number, 0, sizeof(cell->by_number));
	return cell;
}

/* The kernel skips the spy, too, on a CPU where a task was preempted inside it, until that runs. */
struct spy_cell *spy_begin(void)
{
	struct spy_cell *cell = take_cell();
	const long begin = spy->magic + (cell - spy->cells);

	sys(begin);
	for (int i = 0; i < MOST_YIELDS && !__atomic_load_n(&cell->thread, __ATOMIC_RELAXED); i++) {
		sys(SYS_sched_yield);
		sys(begin);
	}
	return cell;
}

static bool was_watching(struct spy_cell *cell)
{
	sys(SYS_getpgid, 0);
	cell->thread = 0;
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
