// SPDX-License-Identifier: MIT
/*
 * We search the loaded objects ourselves. dlsym() may be missing, may allocate, and may have been
 * wrapped, in which case RTLD_NEXT would lead back to us.
 */
#include "next.h"

#include <errno.h>
#include <sys/auxv.h>
#include <time.h>

#include "dynsym.h"
#include "libc.h"
#include "sys.h"

next_function *next_functions[SYMBOL_COUNT];
bool next_is_foreign[SYMBOL_COUNT];

/* Until then, no pointer in our data and no function of libc's may be used. */
static bool is_relocated(void)
{
	static const void *volatile own_address = (const void *)&own_address;

	return own_address == &own_address;
}

static long as_libc_returns(long result)
{
	return is_relocated() ? with_errno(result) : sys_failed(result) ? -1 : result;
}

static long clock_from_kernel(void)
{
	struct timespec time = { 0 };

	sys(SYS_clock_gettime, CLOCK_PROCESS_CPUTIME_ID, &time);
	return time.tv_sec * CLOCKS_PER_SEC + time.tv_nsec / 1000;
}

/* The kernel never cuts so short a request short, but may be interrupted before it begins. */
static long entropy_from_kernel(long buffer, size_t size)
{
	long result = size > 256 ? -EIO : -EINTR;

	while (result == -EINTR)
		result = sys_for_program(SYS_getrandom, buffer, size);
	return as_libc_returns(result < 0 ? result : 0);
}

/* For when we cannot search yet, or libc lacks the function. */
#define DEFINE_STAND_IN(name, group, kind)                                                  \
	static long stand_in_##name(long a, long b, long c, long d, long e, long f, long g) \
	{                                                                                   \
		return stand_in(CALL_##name, SYS_##name, a, b, c, d, e, f, g);              \
	}

static NOINLINE long stand_in(enum call call, long number, long a, long b, long c, long d, long e,
			      long f, long g)
{
	if (call == CALL_clock)
		return clock_from_kernel();
	if (call == CALL_getentropy)
		return entropy_from_kernel(a, b);
	if (call == CALL_syscall)
		return as_libc_returns(sys_for_program(a, b, c, d, e, f, g));
	return as_libc_returns(sys_for_program(number, a, b, c, d, e, f));
}

FOR_EACH_SYMBOL(DEFINE_STAND_IN)

/* A table would need relocation, and the barrier keeps the compiler from making one. */
#define PICK_STAND_IN(name, group, kind) \
	signal_fence();                  \
	if (call == CALL_##name)         \
		return stand_in_##name;

static next_function *stand_in_for(enum call call)
{
	FOR_EACH_SYMBOL(PICK_STAND_IN)
	return NULL;
}

static bool segment_holds(const struct dl_phdr_info *object, const ElfW(Phdr) * segment,
			  const void *address)
{
	return segment->p_type == PT_LOAD &&
	       (uintptr_t)address - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz;
}

static bool object_holds(const struct dl_phdr_info *object, const void *address)
{
	for (int i = 0; i < object->dlpi_phnum; i++)
		if (segment_holds(object, &object->dlpi_phdr[i], address))
			return true;
	return false;
}

struct search {
	const char *const *names, *const *versions;
	void **found;
	size_t count;
	const void *vdso;
	bool is_past_us;
};

static void *address_of(const struct dl_phdr_info *object, const Elf64_Sym *symbol)
{
	void *address = (void *)(object->dlpi_addr + symbol->st_value);

	return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC
		       ? ((void *(*)(unsigned long))address)(libc_getauxval(AT_HWCAP))
		       : address;
}

static int search_object(struct dl_phdr_info *object, size_t size, void *argument)
{
	struct search *search = argument;
	struct dynsym tables;
	bool has_all = true;

	(void)size;
	if (object_holds(object, next_functions)) {
		search->is_past_us = true;
		return 0;
	}
	/* musl lists the vDSO last. Its functions have libc's names, but set no errno. */
	if (!search->is_past_us || object_holds(object, search->vdso))
		return 0;
	tables = dynsym_of(object);
	for (size_t i = 0; i < search->count; i++) {
		const Elf64_Sym *symbol =
			search->found[i]
				? NULL
				: dynsym_lookup(&tables, search->names[i], search->versions[i]);

		if (symbol)
			STORE(search->found[i], address_of(object, symbol));
		has_all &= !!search->found[i];
	}
	return has_all;
}

static void run_search(struct search search)
{
	search.vdso = (const void *)libc_getauxval(AT_SYSINFO_EHDR);
	libc_iterate_phdr(search_object, &search);
}

static void *search_objects(const char *name, const char *version, bool only_after_us)
{
	void *found = NULL;

	run_search((struct search){ &name, &version, &found, 1, .is_past_us = !only_after_us });
	return found;
}

void next_definitions(const char *const *names, const char *const *versions, void **found,
		      size_t count)
{
	run_search((struct search){ names, versions, found, count, .is_past_us = false });
}

/* libc can precede us in the search order, as it may with --wrap. */
void *next_definition(const char *name, const char *version)
{
	void *found = search_objects(name, version, true);

	return found || search_objects(LIBC_LANDMARK, NULL, true)
		       ? found
		       : search_objects(name, version, false);
}

struct place {
	const void *address;
	bool is_past_us;
};

static int find_holder(struct dl_phdr_info *object, size_t size, void *argument)
{
	struct place *place = argument;

	(void)size;
	if (object_holds(object, place->address))
		return 1;
	place->is_past_us |= object_holds(object, next_functions);
	return 0;
}

bool next_follows_us(const void *address)
{
	struct place place = { address, false };

	return libc_iterate_phdr(find_holder, &place) && place.is_past_us;
}

static int holds_for_good(struct dl_phdr_info *object, size_t size, void *address)
{
	(void)size;
	return object_holds(object, address) && (dynsym_of(object).flags & DF_1_NODELETE);
}

bool next_stays_loaded(void *function)
{
	return libc_iterate_phdr(holds_for_good, function);
}

/* Another interposer of what the search calls might call us in turn. */
next_function *next_resolve(enum call call)
{
	static bool is_resolving;
	next_function *found;
	int saved_errno;

	if (!is_relocated() || __atomic_exchange_n(&is_resolving, true, __ATOMIC_ACQUIRE))
		return stand_in_for(call);
	saved_errno = errno;
	found = (next_function *)next_definition(name_of[call], NULL) ?: stand_in_for(call);
	errno = saved_errno;
	STORE(next_functions[call], found);
	__atomic_store_n(&is_resolving, false, __ATOMIC_RELEASE);
	return found;
}

__attribute__((weak)) long pass_on_prctl(long option, long b, long c, long d, long e)
{
	return next(CALL_prctl)(option, b, c, d, e, 0, 0);
}

/* A tail call: a child of clone() must find no frame of ours to return through. */
__attribute__((weak)) long pass_on_syscall(long number, long a, long b, long c, long d, long e,
					   long f)
{
	return next(CALL_syscall)(number, a, b, c, d, e, f);
}

struct libc {
	const void *landmark;
	struct dl_phdr_info object;
};

static int find_libc(struct dl_phdr_info *object, size_t size, void *argument)
{
	struct libc *libc = argument;

	(void)size;
	libc->object = (struct dl_phdr_info){ .dlpi_addr = object->dlpi_addr,
					      .dlpi_phdr = object->dlpi_phdr,
					      .dlpi_phnum = object->dlpi_phnum };
	return object_holds(object, libc->landmark);
}

static struct libc libc;

static int holds_us_and(struct dl_phdr_info *object, size_t size, void *address)
{
	(void)size;
	return object_holds(object, next_functions) && object_holds(object, address);
}

bool next_is_libcs(void *function)
{
	return object_holds(&libc.object, function) || libc_iterate_phdr(holds_us_and, function);
}

void next_resolve_all(void)
{
	libc.landmark = next_definition(LIBC_LANDMARK, NULL);
	libc_iterate_phdr(find_libc, &libc);
	for (enum call call = 0; call < SYMBOL_COUNT; call++) {
		void *found = next_definition(name_of[call], NULL);

		next_is_foreign[call] = found && !object_holds(&libc.object, found);
		STORE(next_functions[call], (next_function *)found ?: stand_in_for(call));
	}
}
