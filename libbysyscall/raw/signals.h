/* SPDX-License-Identifier: MIT */
/* The program's signals, on their way through the runtime. */
#ifndef BYSYSCALL_RAW_SIGNALS_H
#define BYSYSCALL_RAW_SIGNALS_H

#include <ucontext.h>

#include "runtime.h"

#pragma GCC visibility push(hidden)

#define SA_RESTORER 0x04000000

struct kernel_action {
	const void *handler;
	unsigned long flags;
	const void *restorer;
	uint64_t mask;
} __attribute__((packed));

/* A handler's arguments, and the frame that signal_entry has built for it. */
struct arrival {
	int signal;
	siginfo_t *info; /* filled in only for a handler with SA_SIGINFO */
	ucontext_t *context;
	struct frame *frame;
	unsigned long flags; /* of its action */
};

static inline long set_action(long signal, const struct kernel_action *action,
			      struct kernel_action *old)
{
	return sys(SYS_rt_sigaction, signal, action, old, sizeof(uint64_t));
}

static inline bool is_function(const void *handler)
{
	return handler != (void *)SIG_DFL && handler != (void *)SIG_IGN;
}

static inline bool is_synchronous(const struct arrival *arrival)
{
	return SIGNAL_BIT(arrival->signal) &
	       (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) |
		SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS));
}

static inline uint64_t *interrupted_mask(const struct arrival *arrival)
{
	return (uint64_t *)&arrival->context->uc_sigmask;
}

/* A signal that arrives meanwhile adds itself. */
static inline void unblock_on_leaving(struct frame *frame, uint64_t signals)
{
	signal_safe_or(&frame->blocked, signals);
}

/* Among those, this says that the thread may hold the contexts' lock, with no signal blocked. */
#define DEFERS_EVERY_SIGNAL SIGNAL_BIT(SIGSTOP)

/* signals.c */
void signals_start(void);
void signal_arrived(struct frame *frame);

/* interrupted.c: returns false if the signal has been deferred, and its handler must not run. */
bool hide_runtime(const struct arrival *arrival);

/* defer_signal.c: each of these returns whether it could. Then all signals are blocked until
 * sigreturn.
 */
bool send_again(const struct arrival *arrival);
/* Adds the signal to @blocked, which the interrupted code must unblock. */
bool defer_signal(const struct arrival *arrival, uint64_t *blocked);
bool defer_in_frame(const struct arrival *arrival, struct frame *frame);
/* For a thread that is about to build a frame for @site, and will then adopt the signal. */
bool defer_until_entry(const struct arrival *arrival, const uint8_t *site);
void adopt_early_signals(struct frame *frame);
/* In a forked child, they are those of threads that it lacks. */
void forget_early_signals(void);
/* Of code that entry.S has called. The program calls the vDSO too, and then there is none. */
struct frame *frame_above(uintptr_t stack);

/* trap.c */
void strict_switch(bool on);
/* Where to make a call that does not come back to its frame. A new task calls task_started(). */
const void *trampoline_for(long number, const uint8_t *site);
/* Makes the trapped thread go on in entry.S. */
void strict_enter(ucontext_t *context);

/* strict.c */
void strict_start(void);
/* For Go, whose stacks are too small for a signal. */
void strict_spare_stacks(void);
void strict_arm(struct frame *frame);
/* Returns where signal_entry goes on. */
const void *sigsys_arrived(const struct arrival *arrival);
void sigsys_action(struct frame *frame);

#pragma GCC visibility pop

#endif
