// SPDX-License-Identifier: MIT
#include "process.h"

/* Beyond any generation, so that no key matches a shut gate. */
#define FIRST_EPOCH (1ULL << 62)
#define EPOCH_STEP (1ULL << 32)

enum reason connection = REASON_TOO_EARLY;
const struct table *table;

/* In .bss, which is anonymous memory, and needs no relocation to be found. */
struct process process OWN_PAGES;
struct process *const process_address = &process;

uint64_t process_epoch(void)
{
	/* In ordinary memory, so that a child counts on from its ancestors. */
	static uint64_t last = FIRST_EPOCH;
	uint64_t epoch;

	/* A handler may fork at any step, and so zero it again. */
	while (!(epoch = LOAD(process.epoch)))
		__atomic_compare_exchange_n(&process.epoch, &epoch,
					    __atomic_add_fetch(&last, EPOCH_STEP, __ATOMIC_RELAXED),
					    false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
	return epoch;
}

void process_shut_gates(void)
{
	for (enum route route = 0; route < ROUTES; route++)
		for (enum call call = 0; call < SYMBOL_COUNT; call++)
			STORE(process.gates[route][call], 0);
}
