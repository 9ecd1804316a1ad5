// SPDX-License-Identifier: MIT
/* A thread gets its slot by running the daemon's enrolment program in its own context. */
#include <linux/bpf.h>
#include <signal.h>

#include "enrol.h"
#include "options.h"
#include "process.h"
#include "ring.h"
#include "seccomp.h"
#include "sys.h"
#include "table.h"

/* Blocking these would not delay them, and a watch must see them as the program has them. */
#define SYNCHRONOUS_SIGNALS (1ULL << (SIGSYS - 1) | 1ULL << (SIGBUS - 1) | 1ULL << (SIGSEGV - 1))

bool has_asked;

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

static enum reason take_slot(struct watch *watch, bool is_for_good)
{
	struct enrolment call = { .thread_pointer = self.thread_pointer
							    ? *self.thread_pointer
							    : (uintptr_t)__builtin_thread_pointer(),
				  .allow_seccomp = options.allow_seccomp,
				  .is_tls_owner = self.thread_pointer != NULL,
				  .watch = watch ? *watch : (struct watch){ 0 } };
	enum reason failure;
	uint64_t epoch;

	if (!doorbell_ring(&call, &failure))
		failure = run_enrolment(&call);
	if (failure)
		return failure;
	epoch = process_epoch();
	if (!epoch)
		return REASON_NO_RESOURCES;
	failure = table_attach(&call, &self);
	if (failure)
		return failure;

	if (is_for_good)
		table_attach_more();
	/*
	 * A ring is quicker too, so a process that enrols twice is taken to go on. But a user who
	 * has promised that a filter allows bpf() has not promised that it allows a ring.
	 */
	if ((is_for_good || LOAD(process->pid)) && !options.allow_seccomp)
		doorbell_attach(call.instance);
	if (watch)
		*watch = call.watch;
	self.has_waited = false;
	self.parent_exits = call.parent_exits;
	self.found_a_wait = call.found_a_wait;
	self.pid = LOAD(self.slot->pid);
	self.tid = call.tid;
	STORE(process->pid, call.pid);
	self.groups = call.groups;
	self.key = epoch + call.generation;
	process_open_gates();
	return REASON_NONE;
}

static enum reason enrol_safely(struct watch *watch, bool is_for_good)
{
	/* A handler must not fork or jump away while we hold a descriptor or the lock. */
	uint64_t blocked = ~SYNCHRONOUS_SIGNALS, previous;
	enum reason failure = seccomp_enter();

	if (failure)
		return failure;
	if (sys(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &previous, sizeof(blocked))) {
		failure = REASON_DENIED;
	} else {
		/* A handler may have installed a filter since we looked. */
		failure = seccomp_forbids() ? REASON_SECCOMP : take_slot(watch, is_for_good);
		sys(SYS_rt_sigprocmask, SIG_SETMASK, &previous, NULL, sizeof(previous));
	}
	seccomp_leave(!failure);
	return failure;
}

enum reason enrol(struct watch *watch)
{
	STORE(has_asked, true);
	return enrol_safely(watch, false);
}

enum reason enrol_for_good(void)
{
	return enrol_safely(NULL, true);
}
