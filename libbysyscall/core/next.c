// SPDX-License-Identifier: MIT
#include <dlfcn.h>
#include <errno.h>
#include <sys/auxv.h>
#include <time.h>

#include "dynsym.h"
#include "next.h"
#include "sys.h"

/* Before glibc 2.34 these are in libdl, which the program need not have. musl has no versions. */
#pragma weak dlerror
#pragma weak dlsym
#pragma weak dlvsym

/* A function that glibc and musl both have, and that nobody interposes. */
#define LIBC_LANDMARK "__ctype_toupper_loc"

next_function *next_functions[SYMBOL_COUNT];
bool next_is_foreign[SYMBOL_COUNT];

/* Stand-ins, for when dlsym() is calling us, or libc lacks the function. */
#define DEFINE_STAND_IN(name, group, kind)                                                  \
	static long stand_in_##name(long a, long b, long c, long d, long e, long f, long g) \
	{                                                                                   \
		return stand_in(CALL_##name, SYS_##name, a, b, c, d, e, f, g);              \
	}
#define STAND_IN_ENTRY(name, group, kind) [CALL_##name] = stand_in_##name,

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
	return with_errno(result < 0 ? result : 0);
}

static long stand_in(enum call call, long number, long a, long b, long c, long d, long e, long f,
		     long g)
{
	if (call == CALL_clock)
		return clock_from_kernel();
	if (call == CALL_getentropy)
		return entropy_from_kernel(a, b);
	if (call == CALL_syscall)
		return with_errno(sys_for_program(a, b, c, d, e, f, g));
	return with_errno(sys_for_program(number, a, b, c, d, e, f));
}

FOR_EACH_SYMBOL(DEFINE_STAND_IN)
static next_function *const stand_ins[SYMBOL_COUNT] = { FOR_EACH_SYMBOL(STAND_IN_ENTRY) };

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
	const char *name, *version;
	const void *vdso;
	bool is_past_us;
	void *found;
};

static int search_object(struct dl_phdr_info *object, size_t size, void *argument)
{
	struct search *search = argument;
	const Elf64_Sym *symbol;

	(void)size;
	if (!search->is_past_us) {
		search->is_past_us = object_holds(object, next_functions);
		return 0;
	}
	/* musl lists the vDSO last. Its functions have libc's names, but set no errno. */
	if (object_holds(object, search->vdso))
		return 0;
	symbol = dynsym_find(object, search->name, search->version);
	if (!symbol)
		return 0;
	search->found = (void *)(object->dlpi_addr + symbol->st_value);
	if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
		search->found = ((void *(*)(unsigned long))search->found)(getauxval(AT_HWCAP));
	return 1;
}

static void *search_objects(const char *name, const char *version, bool only_after_us)
{
	struct search search = { .name = name,
				 .version = version,
				 .vdso = (const void *)getauxval(AT_SYSINFO_EHDR),
				 .is_past_us = !only_after_us };

	dl_iterate_phdr(search_object, &search);
	return search.found;
}

void *next_in_load_order(const char *name, const char *version)
{
	return search_objects(name, version, true);
}

static int holds_for_good(struct dl_phdr_info *object, size_t size, void *address)
{
	(void)size;
	return object_holds(object, address) && dynsym_is_nodelete(object);
}

bool next_stays_loaded(void *function)
{
	return dl_iterate_phdr(holds_for_good, function);
}

static void *without_dlerror(void *found)
{
	dlerror(); /* the host must not find a failure of ours there */
	return found;
}

/* A program without dlsym() has no dlopen() either, so its objects are searched as they loaded. */
void *next_definition(const char *name, const char *version)
{
	if (!dlsym || !dlerror)
		return next_in_load_order(name, version);
	return without_dlerror(version && dlvsym ? dlvsym(RTLD_NEXT, name, version)
						 : dlsym(RTLD_NEXT, name));
}

static void *first_definition(const char *name)
{
	if (!dlsym || !dlerror)
		return search_objects(name, NULL, false);
	return without_dlerror(dlsym(RTLD_DEFAULT, name));
}

static int holds_us_and(struct dl_phdr_info *object, size_t size, void *address)
{
	(void)size;
	return object_holds(object, next_functions) && object_holds(object, address);
}

static next_function *look_up(const char *name)
{
	void *found = next_definition(name, NULL);

	/* libc can precede us in the search order, as it may with --wrap. */
	if (found || next_definition(LIBC_LANDMARK, NULL))
		return (next_function *)found;
	found = first_definition(name);
	/* If libc lacks the function, the first is our own. */
	return dl_iterate_phdr(holds_us_and, found) ? NULL : (next_function *)found;
}

/* dlsym() may allocate, and allocators call getpid() and syscall(). */
next_function *next_resolve(enum call call)
{
	static THREAD_LOCAL volatile bool resolving;
	int saved_errno = errno;
	next_function *found;

	if (resolving)
		return stand_ins[call];
	resolving = true;
	found = look_up(name_of[call]) ?: stand_ins[call];
	resolving = false;
	errno = saved_errno;
	STORE(next_functions[call], found);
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

/* dladdr() would say the same, after a linear search of libc's symbols. */
static int mark_libc_functions(struct dl_phdr_info *object, size_t size, void *in_libc)
{
	(void)size;
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

		if (!segment_holds(object, segment, in_libc))
			continue;
		for (enum call call = 0; call < SYMBOL_COUNT; call++)
			if (segment_holds(object, segment, next_functions[call]))
				next_is_foreign[call] = false;
		return 1;
	}
	return 0;
}

static int holds_both(struct dl_phdr_info *object, size_t size, void *argument)
{
	void *const *pair = argument;

	(void)size;
	return object_holds(object, pair[1]) &&
	       (object_holds(object, pair[0]) || object_holds(object, next_functions));
}

bool next_is_libcs(void *function)
{
	return dl_iterate_phdr(holds_both, (void *[]){ first_definition(LIBC_LANDMARK), function });
}

void next_resolve_all(void)
{
	for (enum call call = 0; call < SYMBOL_COUNT; call++)
		next_is_foreign[call] = next_resolve(call) != stand_ins[call];
	dl_iterate_phdr(mark_libc_functions, first_definition(LIBC_LANDMARK));
}
