// SPDX-License-Identifier: MIT
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <time.h>

#include "next.h"
#include "sys.h"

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

static long stand_in(enum call call, long number, long a, long b, long c, long d, long e, long f,
		     long g)
{
	if (call == CALL_clock)
		return clock_from_kernel();
	if (call == CALL_syscall)
		return with_errno(sys(a, b, c, d, e, f, g));
	return with_errno(sys(number, a, b, c, d, e, f));
}

FOR_EACH_SYMBOL(DEFINE_STAND_IN)
static next_function *const stand_ins[SYMBOL_COUNT] = { FOR_EACH_SYMBOL(STAND_IN_ENTRY) };

static next_function *look_up(const char *name)
{
	void *found = dlsym(RTLD_NEXT, name);

	/* libc can precede us in the search order, as it may with --wrap. */
	if (!found && !dlsym(RTLD_NEXT, LIBC_LANDMARK))
		found = dlsym(RTLD_DEFAULT, name);
	dlerror(); /* the host must not find a failure of ours there */
	return (next_function *)found;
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

static bool segment_holds(const struct dl_phdr_info *object, const ElfW(Phdr) * segment,
			  const void *address)
{
	return segment->p_type == PT_LOAD &&
	       (uintptr_t)address - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz;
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

void next_resolve_all(void)
{
	for (enum call call = 0; call < SYMBOL_COUNT; call++)
		next_is_foreign[call] = next_resolve(call) != stand_ins[call];
	dl_iterate_phdr(mark_libc_functions, dlsym(RTLD_DEFAULT, LIBC_LANDMARK));
}
