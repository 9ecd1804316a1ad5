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

void count_call(enum call call, enum reason outcome)
{
	if (is_counting())
		count_outcome(call, reason_text(outcome));
}
