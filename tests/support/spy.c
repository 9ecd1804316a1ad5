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
 * Not just the next, since threads that poll would come round to one whose thread is preempted.
 * Threads that have ended keep theirs, so if none is free, the one that was taken longest ago.
 */
static struct spy_cell *try_to_take_cell(__u32 ticket)
{
	struct spy_cell *cell = NULL;
	__u32 oldest = ~0U;

	for (int i = 0; i < SPY_CELLS && oldest; i++) {
		struct spy_cell *next = &spy->cells[(ticket + i) % SPY_CELLS];
		const __u32 taken = __atomic_load_n(&next->ticket, __ATOMIC_RELAXED);

		if (taken <= oldest) {
			oldest = taken;
			cell = next;
		}
	}
	return __sync_bool_compare_and_swap(&cell->ticket, oldest, ticket) ? cell : NULL;
}

static struct spy_cell *take_cell(void)
{
	struct spy_cell *cell = NULL;

	while (!cell)
		cell = try_to_take_cell(__atomic_add_fetch(&spy->cells_taken, 1, __ATOMIC_RELAXED));
	cell->thread = cell->is_counting = cell->is_in_check = cell->total = 0;
	memset(cell->by_number, 0, sizeof(cell->by_number));
	return cell;
}

/* The kernel skips the spy, too, on a CPU where a task was preempted inside it, until that runs. */
struct spy_cell *spy_begin(void)
{
	struct spy_cell *cell = take_cell();
	const long begin = spy->magic + (cell - spy->cells);

	sys(begin);
	for (int i = 0; i < MOST_YIELDS && !__atomic_load_n(&cell->is_counting, __ATOMIC_RELAXED);
	     i++) {
		sys(SYS_sched_yield);
		sys(begin);
	}
	return cell;
}

static bool was_watching(struct spy_cell *cell)
{
	sys(SYS_getpgid, 0);
	cell->is_counting = 0;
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
