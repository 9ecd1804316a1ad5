// SPDX-License-Identifier: MIT
/* A thread gets its slot by making the daemon's enrolment code run in its own context. */
#include <linux/bpf.h>
#include <signal.h>
#include <time.h>

#include "brokered.h"
#include "enrol.h"
#include "mark.h"
#include "options.h"
#include "process.h"
#include "ring.h"
#include "seccomp.h"
#include "sys.h"
#include "table.h"

#define BUSY_MILLISECONDS 10

bool has_asked, has_changed_root;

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

static enum reason take_slot(const struct enrolment *reply, struct broker_call *broker,
			     struct watch *watch)
{
	const uint64_t epoch = process_epoch();
	const enum reason failure =
		epoch ? table_attach(reply, broker, &self) : REASON_NO_RESOURCES;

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
	failure = failure ?: take_slot(&call, NULL, watch);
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

/* A thread that cannot use its slot just now still gets the process its first table. */
static enum reason take_slot_by_broker(struct open_inquiry *inquiry, struct watch *watch)
{
	const struct enrolment call = request(watch), *reply = &inquiry->content.call;
	struct broker_call broker = NEW_BROKER_CALL;
	enum reason failure = brokered_enrol(inquiry, &call), trouble;
	const bool needs_table = !table_start() && reply->instance;

	if (failure && !needs_table)
		return failure;
	if (needs_table)
		broker_dial(&broker);
	inquiry_close(inquiry);
	if (!failure)
		trouble = take_slot(reply, &broker, watch);
	else
		trouble = process_epoch() ? table_attach(reply, &broker, &(struct thread){ 0 })
					  : REASON_NO_RESOURCES;
	broker_hang_up(&broker);
	if (!trouble && seccomp_is_vetted())
		mark_follow(table_chunk(reply->instance, CHUNK_EXITS), &inquiry->content);
	return trouble ?: failure;
}

static enum reason enrol_by_broker(struct open_inquiry *inquiry, struct watch *watch)
{
	uint64_t previous = 0;
	enum reason failure = brokered_begin(inquiry) ?: block_signals(&previous);

	if (failure)
		return failure;
	failure = take_slot_by_broker(inquiry, watch);
	restore_signals(&previous);
	return failure;
}

static NOINLINE enum reason enrol_confined(struct open_inquiry *inquiry, struct watch *watch)
{
	enum reason failure;

	if (mark_instance()) {
		failure = enrol_by_broker(inquiry, watch);
		/* The mark says that a daemon is there, so it is just coming or going. */
		return failure == REASON_NO_DAEMON && !LOAD(has_changed_root) ? REASON_UNWATCHED
									      : failure;
	}
	if (!seccomp_begin_lockout())
		return REASON_BUSY;
	failure = enrol_by_broker(inquiry, watch);
	inquiry_close(inquiry);
	if (!mark_instance())
		brokered_note_failure(failure);
	return failure;
}

static enum reason enrol_unconfined(struct open_inquiry *inquiry, struct watch *watch,
				    bool is_for_good)
{
	enum reason failure, other;

	if (table_is_brokered())
		return enrol_by_broker(inquiry, watch);
	failure = enrol_by_pins(watch, is_for_good);
	if ((failure != REASON_NO_DAEMON && failure != REASON_DENIED) || table_start())
		return failure;
	/* A container without a filter has only the broker's folders too. */
	other = enrol_by_broker(inquiry, watch);
	return other == REASON_NO_DAEMON ? failure : other;
}

static enum reason enrol_safely(struct watch *watch, bool is_for_good)
{
	struct open_inquiry inquiry = { .fd = -1 };
	enum reason failure = seccomp_enter_to_enrol(&inquiry);

	if (failure)
		return failure;
	failure = seccomp_is_vetted() ? enrol_confined(&inquiry, watch)
				      : enrol_unconfined(&inquiry, watch, is_for_good);
	inquiry_close(&inquiry);
	seccomp_leave(!failure);
	return failure;
}

enum reason enrol(struct watch *watch)
{
	STORE(has_asked, true);
	brokered_allow_retry();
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

void enrol_for_the_mark(void)
{
	if (seccomp_is_vetted() && !mark_instance())
		enrol_safely(NULL, false);
}
