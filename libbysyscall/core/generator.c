// SPDX-License-Identifier: MIT
/*
 * The vDSO needs a state that no two calls use at once. Each thread prefers one from a pool, and
 * locks it for the call. So a signal handler or a task that shares the TLS simply takes another,
 * and a thread that ends has nothing to give back. The kernel wipes the states in a forked child.
 */
#include "generator.h"

#include <sys/auxv.h>

#include "dynsym.h"
#include "groups.h"
#include "next.h"
#include "options.h"
#include "process.h"
#include "seccomp.h"
#include "thread.h"

#define STATES 256
/* A power of two, so that no state crosses a page. The kernel's has 144 bytes. */
#define STATE_SIZE 256
#define TRIES 4

/* Setting up costs about as much as a hundred syscalls. */
#define CALLS_BEFORE_SETUP 16
#define CALLS_BEFORE_HOT 128

typedef long vdso_function(void *buffer, size_t size, unsigned int flags, void *state,
			   size_t length);

/* What the vDSO says of its states. */
struct parameters {
	__u32 size, protection, flags, reserved[13];
};

/* Apart from the states, whose pages the kernel may drop at any moment. */
struct lock {
	bool is_taken;
} __attribute__((aligned(64)));

static vdso_function *vdso;
static char *states;
static struct lock *locks;
static size_t state_size;
static bool libc_uses_vdso;

/* Until the pool is ready, why the kernel gets the calls. */
static enum reason obstacle = REASON_NOT_HOT;
static unsigned int calls;

static unsigned int threads;
static THREAD_LOCAL unsigned int preferred; /* plus one */

/* The loader's own list would take its lock. */
static vdso_function *find_in_vdso(void)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	struct dl_phdr_info object = { .dlpi_addr = (uintptr_t)header };
	const Elf64_Sym *symbol;

	if (!header)
		return NULL;
	object.dlpi_phdr = (const void *)((const char *)header + header->e_phoff);
	object.dlpi_phnum = header->e_phnum;
	symbol = dynsym_find(&object, ARCH_VDSO_GETRANDOM, NULL);
	return symbol ? (vdso_function *)(object.dlpi_addr + symbol->st_value) : NULL;
}

static bool glibc_is_at_least(int major, int minor)
{
	const char *text = gnu_get_libc_version ? gnu_get_libc_version() : "0";
	int parts[2] = { 0 };

	for (int i = 0; i < 2; i++, text += *text == '.')
		for (; *text >= '0' && *text <= '9'; text++)
			parts[i] = parts[i] * 10 + *text - '0';
	return parts[0] != major ? parts[0] > major : parts[1] >= minor;
}

static enum reason map_pool(void)
{
	const long pool = sys(SYS_mmap, NULL, STATES * STATE_SIZE, READ_WRITE, DROPPABLE, -1, 0);
	const long page =
		sys(SYS_mmap, NULL, STATES * sizeof(*locks), READ_WRITE, ANONYMOUS, -1, 0);

	if (sys_failed(pool) || sys_failed(page) ||
	    sys(SYS_madvise, page, STATES * sizeof(*locks), MADV_WIPEONFORK)) {
		if (!sys_failed(pool))
			sys(SYS_munmap, pool, STATES * STATE_SIZE);
		if (!sys_failed(page))
			sys(SYS_munmap, page, STATES * sizeof(*locks));
		return REASON_NO_RESOURCES;
	}
	states = (char *)pool;
	locks = (struct lock *)page;
	return REASON_NONE;
}

static NOINLINE enum reason set_up(void)
{
	const int saved_errno = errno;
	struct parameters wanted = { 0 };
	enum reason failure;

	vdso = find_in_vdso();
	errno = saved_errno;
	if (!vdso || vdso(NULL, 0, 0, &wanted, ~0UL) || wanted.size > STATE_SIZE ||
	    wanted.protection != READ_WRITE || wanted.flags != DROPPABLE)
		return REASON_NO_VDSO;
	state_size = wanted.size;
	libc_uses_vdso = glibc_is_at_least(2, 41);
	failure = seccomp_enter_alone(NEED_RANDOM);
	if (failure)
		return failure;
	/* Statistics are kept on the process's page. */
	failure = monitor.has_stats && !process_epoch() ? REASON_NO_RESOURCES : map_pool();
	seccomp_leave(false);
	return failure;
}

/* Exactly one call sets up. */
static NOINLINE enum reason wait_until_hot(void)
{
	const unsigned int due = monitor.has_stats	   ? 1
				 : options.waits_until_hot ? CALLS_BEFORE_HOT
							   : CALLS_BEFORE_SETUP;
	enum reason outcome;

	if (!__atomic_load_n(&options.ready, __ATOMIC_ACQUIRE))
		return REASON_TOO_EARLY;
	if (!(options.groups & GROUP_RANDOM))
		return REASON_OPTED_OUT;
	if (LOAD(calls) > due || __atomic_add_fetch(&calls, 1, __ATOMIC_RELAXED) != due)
		return REASON_NOT_HOT;
	outcome = set_up();
	if (outcome == REASON_BUSY || outcome == REASON_UNWATCHED ||
	    (outcome && outcome == seccomp_lockout()))
		STORE(calls, 0);
	else
		__atomic_store_n(&obstacle, outcome, __ATOMIC_RELEASE);
	return outcome;
}

static ALWAYS_INLINE enum reason fill_from_pool(void *buffer, size_t size, unsigned int flags)
{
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
		result = vdso(buffer, size, flags, states + (size_t)(index - 1) * STATE_SIZE,
			      state_size);
		__atomic_store_n(is_taken, false, __ATOMIC_RELEASE);
		return result == (long)size ? REASON_NONE : REASON_BUSY;
	}
	return REASON_BUSY;
}

enum reason generator_fill(enum call call, void *buffer, size_t size, unsigned int flags)
{
	enum reason failure = __atomic_load_n(&obstacle, __ATOMIC_ACQUIRE);

	if (next_is_foreign[call])
		return REASON_INTERPOSED;
	if (is_paused())
		return REASON_PAUSED;
	if (!likely(failure != REASON_NOT_HOT))
		failure = wait_until_hot();
	if (failure)
		return failure;
	if (call == CALL_getrandom && libc_uses_vdso)
		return REASON_LIBC_DOES_IT;
	if (seccomp_may_refuse(NEED_RANDOM))
		return REASON_SECCOMP;
	return fill_from_pool(buffer, size, flags);
}
