// SPDX-License-Identifier: MIT
/* The one way out of every fast path: enrol if that is due, read again, and count. */
#include "brokered.h"
#include "counts.h"
#include "enrol.h"
#include "options.h"
#include "process.h"
#include "seccomp.h"
#include "table.h"

/*
 * An attempt costs as much as some 30 syscalls, so failures earn a doubling number of plain
 * misses. A daemon that is absent or forbidden is unlikely to appear soon.
 */
#define LONGEST_BACKOFF 4096
#define ABSENCE_BACKOFF (1 << 18)

/*
 * With BYSYSCALL_ENROL=hot, a thread enrols once it has spent on syscalls what enrolling costs. The
 * first in a process has the table to map.
 */
#define HOT_PROCESS 400
#define HOT_THREAD 100

static enum reason begin_waiting(void)
{
	STORE(has_asked, true);
	self.has_waited = true;
	self.failure = REASON_NOT_HOT;
	STORE(self.wait, (table_start() ? HOT_THREAD : HOT_PROCESS) - 1);
	return REASON_NOT_HOT;
}

static bool needs_a_long_wait(enum reason failure)
{
	return is_brokers_fault(failure) ||
	       (failure && failure != REASON_BUSY && seccomp_lockout());
}

static void back_off(enum reason failure)
{
	self.failure =
		failure == REASON_NO_DAEMON && LOAD(has_changed_root) ? REASON_NEW_ROOT : failure;
	/* With the pins out of reach, a ring that the kernel has skipped looks the same. */
	if (self.failure == REASON_NEW_ROOT && table_start())
		failure = REASON_BUSY;
	if (failure == REASON_SLOW_BROKER &&
	    (!seccomp_lockout() || broker_backoff() > ABSENCE_BACKOFF)) {
		self.wait = broker_backoff();
		return;
	}
	if (failure == REASON_NO_DAEMON || failure == REASON_DENIED || failure == REASON_NO_MEANS ||
	    needs_a_long_wait(failure)) {
		self.wait = ABSENCE_BACKOFF;
		return;
	}
	self.wait = self.backoff;
	if (self.backoff < LONGEST_BACKOFF)
		self.backoff = self.backoff ? self.backoff * 2 : 1;
}

enum reason enrol_after_misses(struct watch *watch, unsigned int misses)
{
	const unsigned int wait = LOAD(self.wait);
	enum reason failure = self.failure;

	if (needs_a_long_wait(failure)) {
		STORE(self.wait, wait > misses ? wait - misses : 0);
		if (wait > misses)
			return failure;
	}
	failure = enrol(watch);
	if (needs_a_long_wait(failure))
		back_off(failure);
	return failure;
}

void enrol_if_locked_out(unsigned int misses)
{
	if (seccomp_lockout())
		enrol_after_misses(NULL, misses);
}

static bool enrolled_without(enum call call)
{
	const struct slot *slot;
	uint64_t key = read_begin(&slot);

	return !(self.groups & group_of[call]) && key &&
	       read_valid(key, slot, &LOAD(process)->epoch);
}

static enum reason enrol_and_read(enum call call, reader *read, void *answer)
{
	/* Read once: a signal handler, or a task that shares this TLS, may change it. */
	unsigned int wait = LOAD(self.wait);
	enum reason failure;

	if (enrolled_without(call))
		return REASON_NOT_SERVED;
	if (wait) {
		STORE(self.wait, wait - 1);
		return self.failure;
	}
	if (options.waits_until_hot && !self.has_waited)
		return begin_waiting();

	failure = enrol(NULL);
	if (!failure && enrolled_without(call))
		return REASON_NOT_SERVED;
	if (seccomp_refused(need_of[call]))
		return REASON_REFUSED;
	if (!failure && !read(call, &process->epoch, answer))
		failure = REASON_UNKNOWN_ID;
	if (failure)
		back_off(failure);
	else
		self.backoff = 0;
	return failure ? self.failure : REASON_NONE;
}

enum reason read_or_enrol(enum route route, enum call call, reader *read, void *answer)
{
	enum reason failure = permanent_fallback_reason(route, call);

	if (failure || is_paused())
		return failure ?: REASON_PAUSED;
	if (!read(call, &LOAD(process)->epoch, answer))
		return enrol_and_read(call, read, answer);
	if (gates_should_open())
		reopen_gates();
	return REASON_NONE;
}

/* Returns false if the caller must ask the next definition. */
bool read_slowly(enum route route, enum call call, reader *read, void *answer)
{
	enum reason failure = read_or_enrol(route, call, read, answer);

	count_call(call, failure);
	return !failure;
}
