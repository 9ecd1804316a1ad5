// SPDX-License-Identifier: MIT
#include "libc.h"

#include <stdlib.h>
#include <sys/auxv.h>

#include "compiler.h"
#include "core/report/counts.h"
#include "dynsym.h"

/* Null under musl, which does not run us first. */
#pragma weak _r_debug

static void *defined_in(const struct link_map *map, const char *name)
{
	const Elf64_Phdr dynamic = { .p_type = PT_DYNAMIC,
				     .p_vaddr = (uintptr_t)map->l_ld - map->l_addr };
	const struct dl_phdr_info object = { .dlpi_addr = map->l_addr,
					     .dlpi_phdr = &dynamic,
					     .dlpi_phnum = 1 };
	const Elf64_Sym *symbol = dynsym_find(&object, name);

	return symbol ? (void *)(map->l_addr + symbol->st_value) : NULL;
}

/* No lock is needed, since nothing that precedes libc in the list is ever unloaded. */
static void *find(void **known, const char *name, void *bound)
{
	const struct link_map *map = &_r_debug ? _r_debug.r_map : NULL;

	if (LOAD(*known))
		return LOAD(*known);
	while (map && !defined_in(map, LIBC_LANDMARK))
		map = map->l_next;
	STORE(*known, (map ? defined_in(map, name) : NULL) ?: bound);
	return LOAD(*known);
}

#define LIBCS(name)                                               \
	({                                                        \
		static void *known;                               \
		(__typeof__(&(name)))find(&known, #name, (name)); \
	})

char *libc_secure_getenv(const char *name)
{
	return LIBCS(secure_getenv)(name);
}

unsigned long libc_getauxval(unsigned long type)
{
	return LIBCS(getauxval)(type);
}

/* Not libfaketime's. */
uint64_t lease_time(void)
{
	static void *known;
	__typeof__(clock_gettime) *read = find(&known, "clock_gettime", clock_gettime);
	struct timespec now = { 0 };

	read(LEASE_CLOCK, &now);
	return lease_milliseconds(now);
}

int libc_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *argument)
{
	return LIBCS(dl_iterate_phdr)(visit, argument);
}
