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

#define FEWEST_ZONES 1024
#define MOST_ZONES (1UL << 20)

_Static_assert(ZONE_SIZE == ZONE_PAGES * ZONE_PAGE_SIZE && LONGEST_READ <= ZONE_SIZE,
	       "a read must lie within two zones");

struct zone *zones;
size_t zone_mask;

bool zones_create(void)
{
	struct zone *none = NULL;
	size_t count = FEWEST_ZONES;
	long table;

	if (__atomic_load_n(&zones, __ATOMIC_ACQUIRE))
		return true;
	while (count * ZONE_SIZE < options.map_limit && count < MOST_ZONES)
		count *= 2;
	table = sys(SYS_mmap, NULL, count * sizeof(*zones), PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (sys_failed(table))
		return false;
	STORE(zone_mask, count - 1);
	if (!__atomic_compare_exchange_n(&zones, &none, (struct zone *)table, false,
					 __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
		sys(SYS_munmap, table, count * sizeof(*zones));
	return true;
}

void zones_count_read(const char *from, size_t size)
{
	struct zone *zone = zone_at(from), *next = zone_at(from + ZONE_SIZE);
	uint32_t pages = pages_of(from, size);

	if (LOAD(zone->reads) < READS_BEFORE_FAULTING)
		STORE(zone->reads, LOAD(zone->reads) + 1);
	STORE(zone->pages, LOAD(zone->pages) | (uint16_t)pages);
	if (pages >> ZONE_PAGES)
		STORE(next->pages, LOAD(next->pages) | pages >> ZONE_PAGES);
}

void zones_forget(const char *from, size_t size)
{
	for (const char *at = from - (uintptr_t)from % ZONE_SIZE; at < from + size;
	     at += ZONE_SIZE) {
		struct zone *zone = zone_at(at);

		/* A store would make the table's unused pages take memory. */
		if (LOAD(zone->pages) || LOAD(zone->reads)) {
			STORE(zone->reads, 0);
			STORE(zone->pages, 0);
		}
	}
}
