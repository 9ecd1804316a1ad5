// SPDX-License-Identifier: MIT
/* Memory of our own, and whether the program's can be touched. */
#include <sys/auxv.h>
#include <sys/mman.h>

#include "core/calls/buffers.h"
#include "io.h"

#define CHECKED_PAGE_BITS 12
#define LONGEST_CHECK (16 << 20)

/* Each holds the address of a page that the kernel has accepted, and what it may be used for. */
static uintptr_t checked_pages[1 << CHECKED_PAGE_BITS];

int inbox_limit;

enum access {
	READABLE = 1,
	WRITABLE = READABLE | 2,
};

void *memory_reserve(void *slot, size_t size)
{
	void *present = __atomic_load_n((void **)slot, __ATOMIC_ACQUIRE);
	long address = present ? 0
			       : sys(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (present || sys_failed(address))
		return present;
	if (!sys(SYS_madvise, address, size, MADV_WIPEONFORK) &&
	    __atomic_compare_exchange_n((void **)slot, &present, (void *)address, false,
					__ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
		sys(SYS_madvise, address, size, MADV_NOHUGEPAGE);
		return (void *)address;
	}
	sys(SYS_munmap, address, size);
	return present;
}

static bool page_allows(uintptr_t page, enum access access)
{
	/* By a hash, since each thread's heap has the same alignment. */
	uintptr_t *checked =
		&checked_pages[page / SMALLEST_PAGE * HASH_FACTOR >> (64 - CHECKED_PAGE_BITS)];

	if (likely((LOAD(*checked) & (-(uintptr_t)SMALLEST_PAGE | access)) == (page | access)))
		return true;
	/* We may not ask. Packets that were read ahead must be handed over all the same. */
	if (seccomp_may_refuse(NEED_BUFFERS))
		return LOAD(inbox_limit);
	if (sys(SYS_madvise, page & -getauxval(AT_PAGESZ), 1,
		access == WRITABLE ? MADV_POPULATE_WRITE : MADV_POPULATE_READ))
		return false;
	STORE(*checked, page | access);
	return true;
}

static bool allows(uintptr_t start, size_t size, enum access access)
{
	if (!size || (stack_distance((void *)start) | size) < NEARBY_STACK / 2)
		return true;
	if (size > LONGEST_CHECK || start + size < start)
		return false;
	for (uintptr_t page = start & -SMALLEST_PAGE; page < start + size; page += SMALLEST_PAGE)
		if (!page_allows(page, access))
			return false;
	return true;
}

bool memory_is_readable(const void *start, size_t size)
{
	return allows((uintptr_t)start, size, READABLE);
}

bool memory_is_writable(void *start, size_t size)
{
	return allows((uintptr_t)start, size, WRITABLE);
}
