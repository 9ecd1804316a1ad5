// SPDX-License-Identifier: MIT
/*
 * A copy from a mapping faults where pread() would fail or stop short. So once a file is mapped,
 * our handler takes SIGBUS and SIGSEGV, and passes on what is not ours. The program sees only its
 * own.
 */
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>

#include "internal.h"
#include "signal_mask.h"

/* A vector store can fault a little outside the bytes that it was asked to copy. */
#define SLACK 64

/* arm64 ignores an address's top byte, and leaves it out of a fault. Its syscalls may not. */
#define TAG_SHIFT 56

struct copy {
	sigjmp_buf escape;
	const struct iovec *parts;
	int count;
	const char *from, *sentinel;
	size_t size;
};

static THREAD_LOCAL struct copy *volatile copying;
THREAD_LOCAL bool mask_in_doubt;

static const int fault_signals[] = { SIGBUS, SIGSEGV };
static struct sigaction programs_actions[2];
static long armed_in; /* a pid. A vfork child has handlers of its own. */
static bool given_up, locked;

static struct sigaction *programs_action(int signal)
{
	return &programs_actions[signal == SIGSEGV];
}

static bool is_near(const void *address, const void *start, size_t size)
{
	return (uintptr_t)address - (uintptr_t)start + SLACK < size + 2 * SLACK;
}

/* Another signal's handler may have interrupted the copy, and faulted for itself. */
static bool is_ours(const struct copy *copy, const siginfo_t *info)
{
	bool ours = info->si_code == SI_KERNEL || is_near(info->si_addr, copy->from, copy->size) ||
		    is_near(info->si_addr, copy->sentinel, 1);

	for (int i = 0; i < copy->count; i++)
		ours |= is_near(info->si_addr, copy->parts[i].iov_base, copy->parts[i].iov_len);
	return ours && info->si_code > 0;
}

static void escape(void)
{
	((void (*)(sigjmp_buf, int))NEXT_ADDRESS(siglongjmp))(copying->escape, 1);
}

static void on_fault(int signal, siginfo_t *info, void *context)
{
	struct sigaction action = *programs_action(signal);

	/* By way of the kernel's return, which restores the mask and the signal stack. */
	if (copying && is_ours(copying, info))
		return arch_resume_at(context, escape);
	if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
		NEXT(sigaction)(signal, &action, NULL);
		sys(SYS_rt_tgsigqueueinfo, sys(SYS_getpid), sys(SYS_gettid), signal, info);
		return;
	}
	if (action.sa_flags & SA_RESETHAND)
		programs_action(signal)->sa_handler = SIG_DFL;
	mask_in_doubt = true;
	action.sa_sigaction(signal, info, context);
}

bool copy_guarded(const struct iovec *parts, int count, const char *from, size_t size,
		  const char *sentinel)
{
	struct copy *const outer = copying;
	struct copy copy;

	for (int i = 0; i < count; i++)
		if ((uintptr_t)parts[i].iov_base >> TAG_SHIFT)
			return false;
	copy.parts = parts;
	copy.count = count;
	copy.from = from;
	copy.size = size;
	copy.sentinel = sentinel;
	if (sigsetjmp(copy.escape, 0)) {
		copying = outer;
		return false;
	}
	copying = &copy;
	(void)*(const volatile char *)copy.sentinel;
	signal_fence();
	for (size_t i = 0, done = 0; i < (size_t)copy.count; done += copy.parts[i++].iov_len)
		memcpy(copy.parts[i].iov_base, copy.from + done, copy.parts[i].iov_len);
	/* A truncation zeroes the rest of its page only after it has unmapped the later ones. */
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	(void)*(const volatile char *)copy.sentinel;
	copying = outer;
	return true;
}

/* Bounded, since a fork may have left the holder behind. */
static uint64_t lock_actions(void)
{
	const uint64_t mask = signals_block(ASYNC_SIGNALS);

	for (int i = 0; i < 100000 && __atomic_exchange_n(&locked, true, __ATOMIC_ACQUIRE); i++)
		sys(SYS_sched_yield);
	return mask;
}

static void unlock_actions(uint64_t mask)
{
	__atomic_store_n(&locked, false, __ATOMIC_RELEASE);
	signals_restore(mask);
}

/* With the program's mask and flags, so that its handler runs as it asked to. */
static int install(int signal, const struct sigaction *wanted)
{
	struct sigaction ours = *wanted;

	*programs_action(signal) = *wanted;
	ours.sa_sigaction = on_fault;
	ours.sa_flags = (int)((wanted->sa_flags | SA_SIGINFO) & ~SA_RESETHAND);
	return NEXT(sigaction)(signal, &ours, NULL);
}

/* Also takes the signals back, if an inline syscall has taken them. Returns whether they are ours.
 */
bool faults_arm(void)
{
	uint64_t mask = lock_actions();
	bool armed = !given_up;

	for (int i = 0; i < 2 && armed; i++) {
		struct sigaction present;

		/* Ignoring is inherited by exec, and handling is not. */
		armed = !NEXT(sigaction)(fault_signals[i], NULL, &present) &&
			present.sa_handler != SIG_IGN &&
			(present.sa_sigaction == on_fault || !install(fault_signals[i], &present));
	}
	armed_in = sys(SYS_getpid);
	unlock_actions(mask);
	return armed;
}

static void give_up(void)
{
	given_up = true;
	modes_stand_aside(MODE_READ, "the program has taken over SIGBUS or SIGSEGV");
}

/* The program is about to reach the action by a way that we cannot stand in. */
void fault_unwrap(int signal)
{
	struct sigaction present;
	uint64_t mask;

	if (!is_fault(signal) || !armed_in)
		return;
	mask = lock_actions();
	give_up();
	if (!NEXT(sigaction)(signal, NULL, &present) && present.sa_sigaction == on_fault)
		NEXT(sigaction)(signal, programs_action(signal), NULL);
	unlock_actions(mask);
}

int fault_sigaction(int signal, const struct sigaction *action, struct sigaction *old)
{
	struct sigaction present, wanted;
	uint64_t mask;
	int result;

	if (!armed_in && (!mode_is_ready(MODE_READ) || seccomp_refused(NEED_FILES)))
		return NEXT(sigaction)(signal, action, old);
	if (action)
		wanted = *action;
	mask = lock_actions();
	result = NEXT(sigaction)(signal, NULL, &present);
	if (result || present.sa_sigaction != on_fault) {
		result = NEXT(sigaction)(signal, action ? &wanted : NULL, &present);
	} else {
		present = *programs_action(signal);
		if (action && wanted.sa_handler == SIG_IGN)
			give_up();
		/* A forked child arms again before it copies. */
		if (action && (given_up || armed_in != sys(SYS_getpid)))
			result = NEXT(sigaction)(signal, &wanted, NULL);
		else if (action)
			result = install(signal, &wanted);
	}
	unlock_actions(mask);
	if (old && !result)
		*old = present;
	return result;
}

void mask_changing(long how, long set)
{
	if ((int)how != SIG_UNBLOCK && set && (*(const uint64_t *)set & FAULT_SIGNALS))
		mask_in_doubt = true;
}

/* The jump may restore a mask, or abandon a copy. */
void context_changing(void)
{
	mask_in_doubt = true;
	copying = NULL;
}
