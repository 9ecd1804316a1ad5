// SPDX-License-Identifier: MIT
/* A thread gets its slot by making the daemon's enrolment code run in its own context. */
#include <linux/bpf.h>
#include <signal.h>
#include <time.h>

#include "brokered.h"
#include "enrol.h"
#include "options.h"
#include "process.h"
#include "ring.h"
#include "seccomp.h"
#include "sys.h"
#include "table.h"

#define BUSY_MILLISECONDS 10

bool has_asked, has_changed_root;
static bool is_brokered;

static enum reason run_enrolment(struct enrolment *call)
{
	long fd = pin_open(PUBLIC_ENROL);
	union bpf_attr attr = { .test = { .prog_fd = (__u32)fd,
					  .ctx_in = (uintptr_t)call,
					  .ctx_size_in = sizeof(*call) } };
	long error;

	if (fd < 0)
		return pin_failure(fd);
	error = sys(SYS_bpf, BPF_PROG_TEST_RUN, &attr, sizeof(attr.test));
	sys(SYS_close, fd);
	if (error)
		return pin_failure(error);
	return attr.test.retval <= ENROL_BUSY ? (enum reason)attr.test.retval : REASON_NO_DAEMON;
}

static struct enrolment request(const struct watch *watch)
{
	return (struct enrolment){ .thread_pointer =
					   self.thread_pointer
						   ? *self.thread_pointer
						   : (uintptr_t)__builtin_thread_pointer(),
				   .allow_seccomp = options.allow_seccomp,
				   .is_tls_owner = self.thread_pointer != NULL,
				   .watch = watch ? *watch : (struct watch){ 0 } };
}

static enum reason take_slot(const struct enrolment *reply, bool by_broker, struct watch *watch)
{
	const uint64_t epoch = process_epoch();
	const enum reason failure =
		epoch ? table_attach(reply, by_broker, &self) : REASON_NO_RESOURCES;

	if (failure)
		return failure;
	if (watch)
		*watch = reply->watch;
	self.has_waited = false;
	self.parent_exits = reply->parent_exits;
	self.found_a_wait = reply->found_a_wait;
	self.pid = LOAD(self.slot->pid);
	self.tid = reply->tid;
	STORE(process->pid, reply->pid);
	self.groups = reply->groups;
	self.key = epoch + reply->generation;
	process_open_gates();
	return REASON_NONE;
}

/* A handler must not fork or jump away while we hold a reply, a descriptor or the lock. */
static enum reason block_signals(uint64_t *previous)
{
	const uint64_t blocked = ~SYNCHRONOUS_SIGNALS;

	return sys(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, previous, sizeof(blocked))
		       ? REASON_DENIED
		       : REASON_NONE;
}

static void restore_signals(const uint64_t *previous)
{
	sys(SYS_rt_sigprocmask, SIG_SETMASK, previous, NULL, sizeof(*previous));
}

static enum reason take_slot_by_pins(struct watch *watch, bool is_for_good)
{
	const bool has_enrolled = LOAD(process->pid);
	struct enrolment call = request(watch);
	enum reason failure;

	if (!doorbell_ring(&call, &failure))
		failure = run_enrolment(&call);
	failure = failure ?: take_slot(&call, false, watch);
	if (!failure && is_for_good)
		table_attach_more();
	/*
	 * A ring is quicker too, so a process that enrols twice is taken to go on. But a user who
	 * has promised that a filter allows bpf() has not promised that it allows a ring.
	 */
	if (!failure && (is_for_good || has_enrolled) && !options.allow_seccomp)
		doorbell_attach(call.instance);
	return failure;
}

static enum reason enrol_by_pins(struct watch *watch, bool is_for_good)
{
	uint64_t previous = 0;
	enum reason failure = block_signals(&previous);

	if (failure)
		return failure;
	/* A handler may have installed a filter since we looked. */
	failure = seccomp_forbids() ? REASON_SECCOMP : take_slot_by_pins(watch, is_for_good);
	restore_signals(&previous);
	return failure;
}

static NOINLINE enum reason enrol_by_broker(struct watch *watch)
{
	struct inquiry inquiry;
	uint64_t previous = 0;
	long fd;
	enum reason failure = brokered_begin(&fd, &inquiry);

	if (failure)
		return failure;
	failure = block_signals(&previous);
	if (failure) {
		sys(SYS_close, fd);
		return failure;
	}
	inquiry.call = request(watch);
	failure = brokered_enrol(fd, &inquiry) ?: take_slot(&inquiry.call, true, watch);
	if (!failure && table_start()) {
		seccomp_watch_mark(table_start()->cells, &inquiry);
		STORE(is_brokered, true);
	}
	restore_signals(&previous);
	return failure;
}

static enum reason enrol_either_way(struct watch *watch, bool is_for_good)
{
	enum reason failure, other;

	if (LOAD(is_brokered) || seccomp_is_vetted())
		return enrol_by_broker(watch);
	failure = enrol_by_pins(watch, is_for_good);
	if ((failure != REASON_NO_DAEMON && failure != REASON_DENIED) || table_start())
		return failure;
	/* A container without a filter has only the broker's folders too. */
	other = enrol_by_broker(watch);
	return other == REASON_NO_DAEMON ? failure : other;
}

static enum reason enrol_safely(struct watch *watch, bool is_for_good)
{
	enum reason failure = seccomp_enter();

	if (failure)
		return failure;
	failure = enrol_either_way(watch, is_for_good);
	if (failure && !table_start())
		brokered_note_failure(failure);
	seccomp_leave(!failure);
	return failure;
}

enum reason enrol(struct watch *watch)
{
	STORE(has_asked, true);
	return enrol_safely(watch, false);
}

void reopen_gates(void)
{
	uint64_t previous = 0;

	if (seccomp_enter())
		return;
	if (!block_signals(&previous)) {
		process_open_gates();
		restore_signals(&previous);
	}
	seccomp_leave(false);
}

/* There may be no later chance, so it waits for a task that has been preempted inside a hook. */
enum reason enrol_for_good(void)
{
	enum reason failure = enrol_safely(NULL, true);

	for (int i = 0; i < BUSY_MILLISECONDS && failure == REASON_BUSY && !seccomp_enter(); i++) {
		if (!seccomp_refused(NEED_SLEEP) && !options.allow_seccomp)
			sys(SYS_nanosleep, &(struct timespec){ .tv_nsec = 1000000 }, NULL);
		seccomp_leave(false);
		failure = enrol_safely(NULL, true);
	}
	return failure;
}
