// SPDX-License-Identifier: MIT
/*
 * The kernel gives a process's signal to a thread that does not block it. So to block signals for a
 * flush would steer them to other threads, and interrupt those. Instead the socket modes wrap each
 * handler, and a signal that comes at a bad moment is sent again, to the thread that got it.
 * That could reorder or lose a real-time signal, so those are blocked after all.
 */
#include "signals.h"

#include <ucontext.h>

#define SIGNALS 64
#define SIGNAL_SET_IDS 33 /* glibc's too. The real-time signals follow. */
#define WANTS_NO_INFO (1ULL << 63)
#define INTERRUPTS (1ULL << 62)

typedef void handler(int signal, siginfo_t *info, void *context);

/* Each is the program's function and those two flags, in one word so that it takes no lock. */
static uint64_t handlers[SIGNAL_CANCEL];
static uint64_t unwrapped = ASYNC_SIGNALS;
static THREAD_LOCAL struct deferral *volatile deferring;
THREAD_LOCAL bool may_cancel_anywhere;
THREAD_LOCAL volatile struct signal_counts signal_counts;

void deferral_begin(struct deferral *deferral)
{
	const uint64_t signals = LOAD(unwrapped);

	*deferral = (struct deferral){ deferring, 0, PTHREAD_CANCEL_DEFERRED };
	if (may_cancel_anywhere)
		NEXT(pthread_setcanceltype)(PTHREAD_CANCEL_DEFERRED, &deferral->cancel_type);
	if (signals)
		deferral->blocked = signals & ~signals_block(signals);
	signal_fence();
	deferring = deferral;
	signal_fence();
}

void deferral_end(struct deferral *deferral)
{
	signal_fence();
	deferring = deferral->outer;
	signal_fence();
	if (LOAD(deferral->blocked))
		signals_unblock(LOAD(deferral->blocked));
	if (deferral->cancel_type != PTHREAD_CANCEL_DEFERRED)
		NEXT(pthread_setcanceltype)(deferral->cancel_type, NULL);
}

static handler on_signal;

/* As if it had been this thread's from the start, and blocked. */
static NOINLINE void send_again(int signal, siginfo_t *info, ucontext_t *context)
{
	struct sigaction action;

	signals_block(SIGNAL_BIT(signal));
	*(uint64_t *)&context->uc_sigmask |= SIGNAL_BIT(signal);
	__atomic_or_fetch(&deferring->blocked, SIGNAL_BIT(signal), __ATOMIC_RELAXED);
	if (!NEXT(sigaction)(signal, NULL, &action) && (action.sa_flags & SA_RESETHAND) &&
	    action.sa_handler == SIG_DFL) {
		action.sa_sigaction = on_signal;
		NEXT(sigaction)(signal, &action, NULL);
	}
	sys(SYS_rt_tgsigqueueinfo, sys(SYS_getpid), sys(SYS_gettid), signal, info);
}

static handler *function_in(uint64_t word)
{
	return (handler *)(word & ~(WANTS_NO_INFO | INTERRUPTS));
}

/* It ends in a tail call, so that a backtrace from the handler shows nothing of ours. */
static void on_signal(int signal, siginfo_t *info, void *context)
{
	const uint64_t word = LOAD(handlers[signal]);

	if (deferring) {
		send_again(signal, info, context);
		return;
	}
	signal_counts.handled++;
	signal_counts.interrupting += !!(word & INTERRUPTS);
	function_in(word)(signal, info, context);
}

bool signals_are_wrapped(void)
{
	return !LOAD(unwrapped);
}

void signals_start(void)
{
	/* A library that chains handlers, as the JVM's libjsig does, would take all ours for one.
	 * It would have signal() too, which unlike sigaction() has always been in libc itself. */
	if (next_is_libcs(NEXT_ADDRESS(signal)))
		STORE(unwrapped, 0);
}

static uint64_t bit_of(int signal)
{
	return signal > 0 && signal <= SIGNALS ? SIGNAL_BIT(signal) & ASYNC_SIGNALS : 0;
}

bool signal_is_wrappable(int signal)
{
	return signal < SIGNAL_CANCEL && (bit_of(signal) & ~LOAD(unwrapped));
}

static uint64_t word_of(int signal)
{
	return signal > 0 && signal < SIGNAL_CANCEL ? LOAD(handlers[signal]) : 0;
}

static bool is_programs(handler *function)
{
	return (uintptr_t)function > (uintptr_t)SIG_IGN && function != on_signal;
}

static bool has_unwrapped_handler(int signal)
{
	struct sigaction action;

	return !NEXT(sigaction)(signal, NULL, &action) && is_programs(action.sa_sigaction);
}

/* SA_RESETHAND takes our function away, but leaves our flag. */
static void hide_wrapper(struct sigaction *action, uint64_t word)
{
	const bool is_reset = action->sa_handler == SIG_DFL && (action->sa_flags & SA_RESETHAND);

	if ((is_reset || action->sa_sigaction == on_signal) && (word & WANTS_NO_INFO))
		action->sa_flags &= ~SA_SIGINFO;
	if (action->sa_sigaction == on_signal)
		action->sa_sigaction = function_in(word);
}

int signal_set_action(int signal, const struct sigaction *action, struct sigaction *old,
		      bool may_wrap)
{
	uint64_t before = word_of(signal);
	const bool has_handler = action && is_programs(action->sa_sigaction);
	struct sigaction ours;
	int result;

	/* One that was set unseen may chain to our function, which must then keep its meaning. */
	if (has_handler && may_wrap && signal_is_wrappable(signal) &&
	    !(before && has_unwrapped_handler(signal))) {
		ours = *action;
		before = __atomic_exchange_n(
			&handlers[signal],
			(uintptr_t)ours.sa_sigaction |
				(ours.sa_flags & SA_SIGINFO ? 0 : WANTS_NO_INFO) |
				(ours.sa_flags & SA_RESTART ? 0 : INTERRUPTS),
			__ATOMIC_SEQ_CST);
		ours.sa_sigaction = on_signal;
		ours.sa_flags |= SA_SIGINFO;
		action = &ours;
	} else if (has_handler) {
		__atomic_or_fetch(&unwrapped, bit_of(signal), __ATOMIC_SEQ_CST);
	}
	result = NEXT(sigaction)(signal, action, old);
	if (!result && old)
		hide_wrapper(old, before);
	return result;
}

void signal_unwrap(int signal)
{
	struct sigaction action;

	__atomic_or_fetch(&unwrapped, bit_of(signal), __ATOMIC_SEQ_CST);
	if (word_of(signal) && !NEXT(sigaction)(signal, NULL, &action) &&
	    action.sa_sigaction == on_signal) {
		hide_wrapper(&action, word_of(signal));
		NEXT(sigaction)(signal, &action, NULL);
	}
}

void signals_survey(void)
{
	for (int signal = 1; signal <= SIGNALS; signal++)
		if ((bit_of(signal) & ~LOAD(unwrapped)) && signal != SIGNAL_CANCEL &&
		    signal != SIGNAL_SET_IDS && has_unwrapped_handler(signal))
			__atomic_or_fetch(&unwrapped, SIGNAL_BIT(signal), __ATOMIC_SEQ_CST);
}
