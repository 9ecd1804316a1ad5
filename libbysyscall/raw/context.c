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
struct frame *context_frame;
static bool has_entered_late;

/* Wiped by fork, in case one that we did not see leaves the holder behind. */
static struct {
	int lock;
	long owner; /* the process whose memory this is, or 0 in a fresh child */
} * page;

static struct {
	char stack[STACK_SIZE];
	void *tls[2][TLS_SIZE / sizeof(void *)]; /* the thread pointer is in the middle */
} __attribute__((aligned(64))) own;

bool context_start(void)
{
	const Elf64_Phdr *tls = own_segment(PT_TLS, 0);
	char *variables;

	page = map_memory(sizeof(*page));
	if (!page || sys(SYS_madvise, page, sizeof(*page), MADV_WIPEONFORK) ||
	    tls->p_memsz + tls->p_align + 16 > TLS_SIZE)
		return false;
	runtime_context.tls = hook_context.tls =
		tls_lay_out(own.tls[1], tls->p_memsz, tls->p_align, &variables);
	memcpy(variables, own_address(tls->p_vaddr), tls->p_filesz);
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

static NOINLINE void wait_for_lock(void)
{
	while (__atomic_exchange_n(&page->lock, CONTENDED, __ATOMIC_ACQUIRE) != UNLOCKED)
		sys(SYS_futex, &page->lock, FUTEX_WAIT, CONTENDED);
}

static ALWAYS_INLINE void lock(struct frame *frame)
{
	if (!likely(__atomic_compare_exchange_n(&page->lock, &(int){ UNLOCKED }, LOCKED, false,
						__ATOMIC_ACQUIRE, __ATOMIC_RELAXED)))
		wait_for_lock();
	STORE(context_frame, frame);
}

static ALWAYS_INLINE void unlock(void)
{
	STORE(context_frame, NULL);
	if (!likely(__atomic_exchange_n(&page->lock, UNLOCKED, __ATOMIC_RELEASE) != CONTENDED))
		sys(SYS_futex, &page->lock, FUTEX_WAKE, 1);
}

/*
 * The program's handlers must not run with our TLS, or wait for their own thread. No program can
 * block SIGKILL, so it is in the frame if we have been here already.
 */
static void block_signals(struct frame *frame)
{
	if (!(LOAD(frame->blocked) & SIGNAL_BIT(SIGKILL)))
		unblock_on_leaving(frame, ~signals_block(ALL_SIGNALS));
}

void context_run(struct context *context, void (*function)(struct frame *), struct frame *frame)
{
	/* With SIGSYS blocked, a trap in the hook or the vDSO would be fatal. */
	const bool lifts_trap = plan.strict && (context == &hook_context || !LOAD(is_sandboxed));

	block_signals(frame);
	lock(frame);
	program_tls = current_tls();
	if (lifts_trap)
		strict_switch(false);
	context_call(context, function, frame);
	if (lifts_trap)
		strict_switch(true);
	unlock();
}

void context_begin_lazily(struct frame *frame)
{
	signal_safe_or(&frame->blocked, DEFERS_EVERY_SIGNAL);
	lock(frame);
	is_on_programs_stack = true;
}

/* It then stays in the context, since one import may leave its result in a vector register for the
 * next. */
uintptr_t context_enter_late(void)
{
	if (!has_entered_late) {
		block_signals(context_frame);
		program_tls = current_tls();
		if (plan.strict)
			strict_switch(false);
		context_enter(&hook_context);
	}
	has_entered_late = true;
	is_on_programs_stack = false;
	return hook_context.stack;
}

static NOINLINE void leave_late(void)
{
	has_entered_late = false;
	context_leave(&hook_context);
	if (plan.strict)
		strict_switch(true);
}

void context_end_lazily(struct frame *frame)
{
	if (!likely(!has_entered_late))
		leave_late();
	is_on_programs_stack = false;
	unlock();
	signal_safe_and(&frame->blocked, ~DEFERS_EVERY_SIGNAL);
}
