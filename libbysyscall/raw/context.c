// SPDX-License-Identifier: MIT
/* One thread at a time is in a context, so a hook's libc may believe that there is only one. */
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "signals.h"

#define STACK_SIZE 32768
#define TLS_SIZE 512

enum {
	UNLOCKED,
	LOCKED,
	CONTENDED
};

struct context runtime_context, hook_context;
uintptr_t program_tls;

/* Wiped by fork, in case one that we did not see leaves the holder behind. */
static struct {
	int lock;
	long owner; /* the process whose memory this is, or 0 in a fresh child */
} * page;

static struct {
	char stack[STACK_SIZE];
	char variables[TLS_SIZE];
	void *control_block[8]; /* its own address first, and the stack protector's canary within */
} __attribute__((aligned(64))) own;

bool context_start(void)
{
	const Elf64_Phdr *tls = own_segment(PT_TLS, 0);
	size_t size = ALIGN_UP(tls->p_memsz, tls->p_align);

	page = map_memory(sizeof(*page));
	if (!page || sys(SYS_madvise, page, sizeof(*page), MADV_WIPEONFORK) || size > TLS_SIZE)
		return false;
	memcpy(own.variables + TLS_SIZE - size, own_address(tls->p_vaddr), tls->p_filesz);
	own.control_block[0] = own.control_block;
	runtime_context.tls = hook_context.tls = (uintptr_t)own.control_block;
	runtime_context.stack = (uintptr_t)own.stack + STACK_SIZE;
	return context_is_ours();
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

void context_run(struct context *context, void (*function)(struct frame *), struct frame *frame)
{
	/* With SIGSYS blocked, a trap in the hook or the vDSO would be fatal. */
	const bool lifts_trap = plan.strict && (context == &hook_context || !LOAD(is_sandboxed));
	int expected = UNLOCKED, *lock = &page->lock;

	/*
	 * The program's handlers must not run with our TLS, or wait for their own thread. No
	 * program can block SIGKILL, so it is in the frame if we have been here already.
	 */
	if (!(LOAD(frame->blocked) & SIGNAL_BIT(SIGKILL)))
		unblock_on_leaving(frame, ~signals_block(ALL_SIGNALS));
	if (!__atomic_compare_exchange_n(lock, &expected, LOCKED, false, __ATOMIC_ACQUIRE,
					 __ATOMIC_RELAXED))
		while (__atomic_exchange_n(lock, CONTENDED, __ATOMIC_ACQUIRE) != UNLOCKED)
			sys(SYS_futex, lock, FUTEX_WAIT, CONTENDED);

	program_tls = current_tls();
	if (lifts_trap)
		strict_switch(false);
	context_call(context, function, frame);
	if (lifts_trap)
		strict_switch(true);

	if (__atomic_exchange_n(lock, UNLOCKED, __ATOMIC_RELEASE) == CONTENDED)
		sys(SYS_futex, lock, FUTEX_WAKE, 1);
}
