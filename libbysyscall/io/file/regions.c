// SPDX-License-Identifier: MIT
/*
 * Which parts of the mappings are worth copying from. A fault on a page that is not in memory reads
 * far more from the disk than pread() would. So the kernel reads each page first, and all of them
 * again once any is found evicted. mincore() cannot say: it lies about other users' files.
 *
 * All files share one table, by address, so it outlives any mapping that a reader may be using. A
 * collision, or a lost update, costs only speed.
 */
#include <sys/mman.h>

#include "internal.h"

#define FEWEST_REGIONS 1024
#define MOST_REGIONS (1UL << 20)

_Static_assert(REGION_SIZE == REGION_PAGES * REGION_PAGE_SIZE && LONGEST_READ <= REGION_SIZE,
	       "a read must lie within two regions");

struct region *regions;
size_t region_mask;

bool regions_create(void)
{
	struct region *none = NULL;
	size_t count = FEWEST_REGIONS;
	long table;

	if (__atomic_load_n(&regions, __ATOMIC_ACQUIRE))
		return true;
	while (count * REGION_SIZE < options.map_limit && count < MOST_REGIONS)
		count *= 2;
	table = sys(SYS_mmap, NULL, count * sizeof(*regions), PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (sys_failed(table))
		return false;
	STORE(region_mask, count - 1);
	if (!__atomic_compare_exchange_n(&regions, &none, (struct region *)table, false,
					 __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
		sys(SYS_munmap, table, count * sizeof(*regions));
	return true;
}

void regions_count_read(const char *from, size_t size)
{
	struct region *region = region_at(from), *next = region_at(from + REGION_SIZE);
	uint32_t pages = pages_of(from, size);

	if (LOAD(region->reads) < READS_BEFORE_FAULTING)
		STORE(region->reads, LOAD(region->reads) + 1);
	STORE(region->pages, LOAD(region->pages) | (uint16_t)pages);
	if (pages >> REGION_PAGES)
		STORE(next->pages, LOAD(next->pages) | pages >> REGION_PAGES);
}

void regions_forget(const char *from, size_t size)
{
	for (const char *at = from - (uintptr_t)from % REGION_SIZE; at < from + size;
	     at += REGION_SIZE) {
		struct region *region = region_at(at);

		/* A store would make the table's unused pages take memory. */
		if (LOAD(region->pages) || LOAD(region->reads)) {
			STORE(region->reads, 0);
			STORE(region->pages, 0);
		}
	}
}
