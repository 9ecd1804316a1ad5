// SPDX-License-Identifier: MIT
/* Shows that a mode was at work, from the spy's count of the main thread's real syscalls. */
#include "../../support/spy.h"
#include "program.h"

static struct spy *spy;
static __thread volatile struct spy_cell *cell;
static __thread unsigned int total_before, sends_before;

void start_counting(void)
{
	unsigned int index;

	spy = spy ?: mmap(NULL, sizeof(*spy), PROT_READ | PROT_WRITE, MAP_SHARED, SPY_FD, 0);
	MUST(spy == MAP_FAILED ? -1 : 0);
	index = __atomic_fetch_add(&spy->cells_taken, 1, __ATOMIC_RELAXED) % SPY_CELLS;
	cell = &spy->cells[index];
	sys(spy->magic + index);

	/* A blind spy must not pass for proof of a bypass. */
	begin_call();
	sys(SYS_getpgid, 0);
	MUST(cell->total != total_before ? 0 : -ENODATA);
}

/* Before any planned end, or a later thread with this one's id would be counted too. */
void stop_counting(void)
{
	if (cell)
		cell->is_counting = 0;
	forget_counting();
}

void forget_counting(void)
{
	cell = NULL;
}

static unsigned int count_sends(void)
{
	return cell->by_number[SYS_sendto] + cell->by_number[SYS_sendmsg];
}

void begin_call(void)
{
	if (!cell)
		return;
	total_before = cell->total;
	sends_before = count_sends();
}

/* SENT_AS_HEADER is for write() and writev(), which need another syscall to say MSG_MORE. */
void end_call(enum evidence if_bypassed, long result)
{
	unsigned int made;

	if (!cell || result <= 0)
		return;
	made = cell->total - total_before;
	if (if_bypassed != SENT_AS_HEADER)
		state->evidence[if_bypassed] += !made;
	else if (!made)
		state->evidence[BYPASSED_STREAM_CALL]++;
	else if (made == 1 && count_sends() != sends_before)
		state->evidence[SENT_AS_HEADER]++;
}
