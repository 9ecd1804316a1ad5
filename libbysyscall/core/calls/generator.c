// SPDX-License-Identifier: MIT
/*
 * The vDSO needs a state that no two calls use at once. Each thread prefers one from a pool, and
 * locks it for the call. So a signal handler simply takes another, and a thread that ends has
 * nothing to give back.
 *
 * We use the pool only while the thread's slot is valid. That makes us obey its filters, and rules
 * out a copy of the process that the kernel has not wiped the states for.
 */
#include "generator.h"

#include <sys/auxv.h>

#include "core/connect/enrol.h"
#include "core/symbols/dynsym.h"
#include "fallback.h"

#define STATES 256
/* A power of two, so that no state crosses a page. The kernel's has 144 bytes. */
#define STATE_SIZE 256
#define POOL_SIZE ((long)STATES * STATE_SIZE)
#define TRIES 4

/* Setting up costs about as much as a hundred syscalls. */
#define CALLS_BEFORE_SETUP 16

typedef long vdso_function(void *buffer, size_t size, unsigned int flags, void *state,
			   size_t length);

/* What the vDSO says of its states. */
struct parameters {
	__u32 size, protection, flags, reserved[13];
};

/* A fork leaves these alone, since a call that a handler's fork has interrupted goes on. */
static struct {
	bool is_taken;
} __attribute__((aligned(64))) locks[STATES] OWN_PAGES;

static vdso_function *vdso;
static size_t state_size;
static char *states;
static bool lacks_vdso;

static unsigned int threads;
static THREAD_LOCAL unsigned int preferred; /* plus one */

/* The loader's own list would take its lock. */
static vdso_function *find_in_vdso(void)
{
	const int saved_errno = errno;
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	struct dl_phdr_info object = { .dlpi_addr = (uintptr_t)header };
	const Elf64_Sym *symbol;

	errno = saved_errno;
	if (!header)
		return NULL;
	object.dlpi_phdr = (const void *)((const char *)header + header->e_phoff);
	object.dlpi_phnum = header->e_phnum;
	symbol = dynsym_find(&object, ARCH_VDSO_GETRANDOM);
	return symbol ? (vdso_function *)(object.dlpi_addr + symbol->st_value) : NULL;
}

/* Threads may race to do this, so that a fork can interrupt nothing. */
static enum reason map_pool(void)
{
	vdso_function *found = find_in_vdso();
	struct parameters wanted = { 0 };
	struct guard guard;
	long pool;

	if (!found || found(NULL, 0, 0, &wanted, ~0UL) || wanted.size > STATE_SIZE ||
	    wanted.protection != READ_WRITE || wanted.flags != DROPPABLE) {
		STORE(lacks_vdso, true);
		return REASON_NO_VDSO;
	}
	if (!seccomp_check_slot(NEED_RANDOM, &guard))
		return REASON_REFUSED;
	STORE(vdso, found);
	STORE(state_size, wanted.size);
	pool = guarded_call(guard, SYS_mmap, 0, POOL_SIZE, READ_WRITE, DROPPABLE, -1);
	if (sys_failed(pool))
		return REASON_NO_RESOURCES;
	if (!__atomic_compare_exchange_n(&states, &(char *){ NULL }, (char *)pool, false,
					 __ATOMIC_RELEASE, __ATOMIC_RELAXED) &&
	    seccomp_check_slot(NEED_RANDOM, &guard))
		guarded_call(guard, SYS_munmap, pool, POOL_SIZE, 0, 0, 0);
	return REASON_NONE;
}

/* Drawing never makes a deferred connection, which a later filter might punish. */
static NOINLINE enum reason admit(enum route route, enum call call)
{
	static unsigned int calls;
	const enum reason failure = known_fallback_reason(&self, route, call) ?: LOAD(connection);

	if (failure || LOAD(lacks_vdso))
		return failure ?: REASON_NO_VDSO;
	if (route == BY_NAME && call == CALL_getrandom && glibc_is_at_least(2, 41))
		return REASON_LIBC_DOES_IT;
	if (!monitor.has_stats && LOAD(calls) < CALLS_BEFORE_SETUP - 1) {
		__atomic_add_fetch(&calls, 1, __ATOMIC_RELAXED);
		return REASON_NOT_HOT;
	}
	return read_or_enrol(&self, route, call, NULL, NULL)
		       ?: LOAD(states) ? REASON_NONE
				       : map_pool();
}

static ALWAYS_INLINE enum reason fill_from_pool(void *buffer, size_t size, unsigned int flags)
{
	char *pool = __atomic_load_n(&states, __ATOMIC_ACQUIRE);
	unsigned int index = LOAD(preferred);

	for (int tries = 0; tries < TRIES; tries++, index = 0) {
		bool *is_taken;
		long result;

		if (!likely(index))
			STORE(preferred,
			      index = __atomic_fetch_add(&threads, 1, __ATOMIC_RELAXED) % STATES +
				      1);
		is_taken = &locks[index - 1].is_taken;
		if (__atomic_exchange_n(is_taken, true, __ATOMIC_ACQUIRE))
			continue;
		result = vdso(buffer, size, flags, pool + (size_t)(index - 1) * STATE_SIZE,
			      state_size);
		__atomic_store_n(is_taken, false, __ATOMIC_RELEASE);
		return result == (long)size ? REASON_NONE : REASON_BUSY;
	}
	return REASON_BUSY;
}

enum reason generator_fill(enum route route, enum call call, void *buffer, size_t size,
			   unsigned int flags)
{
	const bool is_ready = thread_may(&self, NEED_RANDOM, gate_of(route, call)) && LOAD(states);

	return (likely(is_ready) ? REASON_NONE : admit(route, call))
		       ?: fill_from_pool(buffer, size, flags);
}
