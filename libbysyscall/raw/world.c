// SPDX-License-Identifier: MIT
/* One thread at a time is in the world, so our libc may go on believing that there is only one. */
#include <linux/futex.h>
#include <sys/mman.h>

#include "runtime.h"

enum {
	UNLOCKED,
	LOCKED,
	CONTENDED
};

uintptr_t world_tls, world_stack, program_tls;

/* Wiped by fork, in case one that we did not see leaves the holder behind. */
static int *lock;

void world_switch(void (*function)(struct frame *), struct frame *argument);

int world_start(void)
{
	world_tls = current_tls();
	lock = mmap(NULL, sizeof(*lock), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		    0);
	return lock == MAP_FAILED ? -1 : madvise(lock, sizeof(*lock), MADV_WIPEONFORK);
}

void world_run(struct frame *frame, void (*function)(struct frame *))
{
	static const uint64_t nearly_all = ~SIGNAL_BIT(SIGSYS);
	int expected = UNLOCKED;

	/* The program's handlers must not run with our TLS, or wait for their own thread. */
	if (!frame->masked)
		frame->masked = !sys(SYS_rt_sigprocmask, SIG_BLOCK, &nearly_all, &frame->mask,
				     sizeof(frame->mask));
	if (!__atomic_compare_exchange_n(lock, &expected, LOCKED, false, __ATOMIC_ACQUIRE,
					 __ATOMIC_RELAXED))
		while (__atomic_exchange_n(lock, CONTENDED, __ATOMIC_ACQUIRE) != UNLOCKED)
			sys(SYS_futex, lock, FUTEX_WAIT_PRIVATE, CONTENDED);

	world_switch(function, frame);

	if (__atomic_exchange_n(lock, UNLOCKED, __ATOMIC_RELEASE) == CONTENDED)
		sys(SYS_futex, lock, FUTEX_WAKE_PRIVATE, 1);
}
