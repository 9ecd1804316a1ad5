// SPDX-License-Identifier: MIT
/* An area is kept until other code is mapped over all of its sites. */
#include "stubs.h"

#define ENTRIES 100

struct entry {
	struct area *area; /* or NULL if the entry is free */
	size_t size;
	struct range code;
};

/* Never freed, since a signal handler in another thread may be reading it. */
struct directory {
	struct directory *next;
	size_t used;
	struct entry entries[ENTRIES];
};

static struct directory first;

#define FOR_EACH_ENTRY(entry)                                                \
	for (struct directory *page = &first; page; page = LOAD(page->next)) \
		for (struct entry * (entry) = page->entries;                 \
		     (entry) < page->entries + LOAD(page->used); (entry)++)

static void free_areas_within(struct range code)
{
	FOR_EACH_ENTRY(entry)
	{
		struct area *area = entry->area;

		if (area && entry->code.start >= code.start && entry->code.end <= code.end) {
			STORE(entry->area, NULL);
			sys(SYS_munmap, area, entry->size);
		}
	}
}

/* Where the kernel likes, if that is in reach. Else below the code, clear of the heap. */
struct area *area_create(struct range code, size_t size)
{
	uintptr_t hint = 0;

	free_areas_within(code);
	for (uintptr_t gap = size; gap < STUB_REACH && gap < (uintptr_t)code.start; gap *= 2) {
		long area = sys(SYS_mmap, hint, size, PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

		if (sys_failed(area))
			break;
		if (area - (long)code.start < STUB_REACH && (long)code.end - area < STUB_REACH)
			return (struct area *)area;
		sys(SYS_munmap, area, size);
		hint = ((uintptr_t)code.start - gap) & -page_size;
	}
	return NULL;
}

static struct entry *free_entry(void)
{
	struct directory *last = &first;

	FOR_EACH_ENTRY(entry)
	{
		if (!entry->area)
			return entry;
		last = page;
	}
	if (last->used == ENTRIES) {
		if (!last->next)
			STORE(last->next, map_memory(sizeof(*last)));
		last = last->next;
	}
	return last ? &last->entries[__atomic_fetch_add(&last->used, 1, __ATOMIC_RELAXED)] : NULL;
}

bool area_publish(struct area *area, struct range code, size_t size)
{
	struct entry *entry = free_entry();

	sync_code(area, (uint8_t *)area + size);
	if (!entry || sys(SYS_mprotect, area, size, PROT_READ | PROT_EXEC)) {
		sys(SYS_munmap, area, size);
		return false;
	}
	entry->size = size;
	entry->code = code;
	__atomic_store_n(&entry->area, area, __ATOMIC_RELEASE);
	return true;
}

static bool is_running_at(const struct stub *stub, const uint8_t *address)
{
	return is_within(address, (struct range){ stub->start, stub->end }) ||
	       (address == stub->jump && stub_is_in_use(stub));
}

static bool has_site(const struct stub *stub, const uint8_t *site)
{
	return site == stub->site && stub_is_in_use(stub);
}

/* The caller's thread runs at @address, so nobody is about to free an area that has to do with it.
 */
static const struct stub *find(bool (*matches)(const struct stub *, const uint8_t *),
			       const uint8_t *address)
{
	FOR_EACH_ENTRY(entry)
	{
		const struct area *area = __atomic_load_n(&entry->area, __ATOMIC_ACQUIRE);
		const bool is_near = is_within(address, entry->code) ||
				     (uintptr_t)address - (uintptr_t)area < entry->size;

		signal_fence();
		if (!area || !is_near || LOAD(entry->area) != area)
			continue;
		for (const struct stub *stub = area->stubs; stub < area->stubs + area->count;
		     stub++)
			if (matches(stub, address))
				return stub;
	}
	return NULL;
}

const struct stub *stub_running_at(const uint8_t *address)
{
	return find(is_running_at, address);
}

const struct stub *stub_of_site(const uint8_t *site)
{
	return find(has_site, site);
}
