// SPDX-License-Identifier: MIT
#include "counts.h"

#include <stddef.h>

struct counts counts;

struct monitor monitor = {
	MONITOR_MAGIC,
	&monitor,
	.gates = &process_address,
	.gates_size = offsetof(struct process, epoch),
	.version = BYSYSCALL_VERSION,
	.tables[TABLE_CORE] = { COUNTED_CALLS, name_of, NULL, counts.calls, counts.reasons },
};

void switches_inherit(uint64_t limit)
{
	const union bequest bequest = { .limit = limit };
	struct setting *lasting = &monitor.switches.lasting;

	if (bequest.tag != BEQUEST_TAG)
		return;
	STORE(lasting->modes, (lasting->modes | bequest.added) & ~bequest.removed);
	if (bequest.is_paused)
		STORE(lasting->is_paused, true);
}

void count_call(enum call call, enum reason outcome)
{
	if (is_counting())
		count_outcome(call, reason_text(outcome));
}
