// SPDX-License-Identifier: MIT
/* The page that fork wipes. A child finds every gate shut, and its inherited key worthless. */
#include <sys/mman.h>

#include "process.h"
#include "sys.h"

/* Beyond any generation, so that no key matches a shut gate. */
#define FIRST_EPOCH (1ULL << 62)

static struct process unborn;
struct process *process = &unborn;

/* In ordinary memory, so that a child counts on from its ancestors. */
static uint64_t last_epoch = FIRST_EPOCH;

static bool create_page(void)
{
	struct process *expected = &unborn;
	long page = sys(SYS_mmap, NULL, sizeof(*process), PROT_READ | PROT_WRITE,
			MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (sys_failed(page))
		return false;
	if (sys(SYS_madvise, page, sizeof(*process), MADV_WIPEONFORK) ||
	    !__atomic_compare_exchange_n(&process, &expected, (struct process *)page, false,
					 __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
		sys(SYS_munmap, page, sizeof(*process));
	return LOAD(process) != &unborn;
}

/* Begins one if need be. Returns zero if there is no memory for the page. */
uint64_t process_epoch(void)
{
	uint64_t none = 0;

	if (LOAD(process) == &unborn && !create_page())
		return 0;
	if (!LOAD(process->epoch))
		__atomic_compare_exchange_n(&process->epoch, &none,
					    __atomic_add_fetch(&last_epoch, 1, __ATOMIC_RELAXED),
					    false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
	return LOAD(process->epoch);
}

bool process_trylock(void)
{
	return !__atomic_exchange_n(&process->busy, true, __ATOMIC_ACQUIRE);
}

void process_unlock(void)
{
	__atomic_store_n(&process->busy, false, __ATOMIC_RELEASE);
}

void process_shut_gates(void)
{
	for (enum route route = 0; route < ROUTES; route++)
		for (enum call call = 0; call < SYMBOL_COUNT; call++)
			STORE(process->gates[route][call], 0);
}
