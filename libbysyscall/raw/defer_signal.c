// SPDX-License-Identifier: MIT
/* A signal that is deferred is sent again, and stays blocked until its thread leaves the runtime.
 */
#include "signals.h"

#define FIRST_QUEUED 32
#define MOST_EARLY 64

/* More than we use with signals unblocked, and less than the kernel puts between two frames. */
#define DEEPEST_FRAME 1024

/* Deferred by threads that have no frame yet. */
static struct early {
	const uint8_t *site; /* or NULL if the entry is free */
	long tid;
	uint64_t signals;
} early[MOST_EARLY];

bool send_again(const struct arrival *arrival)
{
	const long pid = sys(SYS_getpid), tid = sys(SYS_gettid);
	const uint64_t before = signals_block(~SIGNAL_BIT(SIGSYS));

	if (!sys(arrival->flags & SA_SIGINFO ? SYS_rt_tgsigqueueinfo : SYS_tgkill, pid, tid,
		 arrival->signal, arrival->info))
		return true;
	unblock_on_leaving(arrival->frame, ~before);
	return false;
}

/* A one-shot handler is gone by now, and a queued signal would lose its place in the queue. */
static bool can_wait(const struct arrival *arrival)
{
	if (is_synchronous(arrival) || (arrival->flags & SA_RESETHAND) || LOAD(is_sandboxed))
		return false;
	return arrival->signal < FIRST_QUEUED || !(arrival->flags & SA_SIGINFO) ||
	       arrival->info->si_code == SI_TKILL || arrival->info->si_code == SI_TIMER;
}

/* A handler that waited for the lock, or jumped away from it, would hang the program. */
static bool must_wait(const struct arrival *arrival)
{
	struct kernel_action action = { .flags = 0 };

	if ((arrival->flags & SA_RESETHAND) && !set_action(arrival->signal, NULL, &action)) {
		action.handler = signal_entry;
		set_action(arrival->signal, &action, NULL);
	}
	return true;
}

bool defer_signal(const struct arrival *arrival, uint64_t *blocked)
{
	if (!(*blocked & DEFERS_EVERY_SIGNAL ? must_wait(arrival) : can_wait(arrival)) ||
	    !send_again(arrival))
		return false;
	*interrupted_mask(arrival) |= SIGNAL_BIT(arrival->signal);
	*blocked |= SIGNAL_BIT(arrival->signal);
	return true;
}

bool defer_in_frame(const struct arrival *arrival, struct frame *frame)
{
	if (!frame)
		return false;
	if (defer_signal(arrival, &frame->blocked))
		return true;
	frame->self = NULL; /* the handler may jump away */
	return false;
}

static void release(struct early *entry)
{
	entry->signals = 0;
	STORE(entry->tid, 0);
	__atomic_store_n(&entry->site, NULL, __ATOMIC_RELEASE);
}

bool defer_until_entry(const struct arrival *arrival, const uint8_t *site)
{
	for (struct early *entry = early; entry < early + MOST_EARLY; entry++) {
		const uint8_t *none = NULL;

		if (!__atomic_compare_exchange_n(&entry->site, &none, site, false, __ATOMIC_ACQUIRE,
						 __ATOMIC_RELAXED))
			continue;
		if (!defer_signal(arrival, &entry->signals)) {
			release(entry);
			break;
		}
		STORE(entry->tid, sys(SYS_gettid));
		__atomic_add_fetch(&early_count, 1, __ATOMIC_RELAXED);
		return true;
	}
	return false;
}

void adopt_early_signals(struct frame *frame)
{
	for (struct early *entry = early; entry < early + MOST_EARLY; entry++) {
		if (LOAD(entry->site) != frame->site || LOAD(entry->tid) != sys(SYS_gettid))
			continue;
		unblock_on_leaving(frame, entry->signals);
		release(entry);
		__atomic_sub_fetch(&early_count, 1, __ATOMIC_RELAXED);
	}
}

void forget_early_signals(void)
{
	memset(early, 0, early_count ? sizeof(early) : 0);
	early_count = 0;
}

/* The kernel reads the set before it rejects the rest. */
static bool is_readable(const void *word)
{
	return sys(SYS_rt_sigprocmask, -1, word, NULL, sizeof(uint64_t)) == -EINVAL;
}

struct frame *frame_above(uintptr_t stack)
{
	for (uintptr_t at = stack + RETURN_ADDRESS_SIZE; at < stack + DEEPEST_FRAME;
	     at += sizeof(at)) {
		struct frame *frame = (struct frame *)at;
		const uintptr_t last = (uintptr_t)(&frame->self + 1) - 1;

		if ((at == stack + RETURN_ADDRESS_SIZE || last % SMALLEST_PAGE < sizeof(at)) &&
		    !is_readable(&frame->self))
			break;
		if (frame->self == frame &&
		    frame_is_called_from(frame, ((struct range){ raw_entry, raw_entry_end })))
			return frame;
	}
	return NULL;
}
