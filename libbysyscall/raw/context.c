// SPDX-License-Identifier: MIT
/* One thread at a time is in the runtime context, so our libc may go on believing that there is
 * only one. */
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "runtime.h"

enum {
	UNLOCKED,
	LOCKED,
	CONTENDED
};

uintptr_t context_tls, context_stack, program_tls;

/* Wiped by fork, in case one that we did not see leaves the holder behind. */
static struct {
	int lock;
	long owner; /* the process whose memory this is, or 0 in a fresh child */
} * page;

void context_switch(void (*function)(struct frame *), struct frame *argument);

int context_start(void)
{
	context_tls = current_tls();
	page = mmap(NULL, sizeof(*page), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		    0);
	if (page == MAP_FAILED || madvise(page, sizeof(*page), MADV_WIPEONFORK))
		return -1;
	return !context_is_ours();
}

bool context_is_ours(void)
{
	long pid = sys(SYS_getpid);

	if (!page->owner)
		page->owner = pid;
	return page->owner == pid;
}

/* A vfork child has no other use for the word that the kernel clears, and wakes, when it dies. */
void context_unlock_on_death(bool wanted)
{
	int *present = NULL;

	if (!sys(SYS_prctl, PR_GET_TID_ADDRESS, &present) && (!present || present == &page->lock))
		sys(SYS_set_tid_address, wanted ? &page->lock : NULL);
}

void context_run(struct frame *frame, void (*function)(struct frame *))
{
	static const uint64_t nearly_all = ~SIGNAL_BIT(SIGSYS);
	int expected = UNLOCKED, *lock = &page->lock;

	/* The program's handlers must not run with our TLS, or wait for their own thread. */
	if (!frame->masked)
		frame->masked = !sys(SYS_rt_sigprocmask, SIG_BLOCK, &nearly_all, &frame->mask,
				     sizeof(frame->mask));
	if (!__atomic_compare_exchange_n(lock, &expected, LOCKED, false, __ATOMIC_ACQUIRE,
					 __ATOMIC_RELAXED))
		while (__atomic_exchange_n(lock, CONTENDED, __ATOMIC_ACQUIRE) != UNLOCKED)
			sys(SYS_futex, lock, FUTEX_WAIT, CONTENDED);

	/* Our libc's calls are not the hook's business. */
	if (plan.strict)
		strict_switch(false);
	context_switch(function, frame);
	if (plan.strict)
		strict_switch(true);

	if (__atomic_exchange_n(lock, UNLOCKED, __ATOMIC_RELEASE) == CONTENDED)
		sys(SYS_futex, lock, FUTEX_WAKE, 1);
}
