// SPDX-License-Identifier: MIT
/*
 * Under a seccomp filter, the library's own syscalls might be fatal, and its answers might hide the
 * filter's. The daemon can tell it what an inherited filter refuses. Under any other it stands
 * aside, and it must learn of one without a syscall that the filter might punish.
 */
#include "seccomp.h"

#include <time.h>

#include "mark.h"
#include "options.h"
#include "proc_files.h"
#include "process.h"
#include "table.h"

#define DRAIN_MILLISECONDS 1000

static bool filtered;
static unsigned int refused;

static enum {
	UNKNOWN,
	NO_FILTER, /* or one for which the user vouches */
	VETTED
} inheritance;

/* How many filters there were when the daemon vetted the I/O needs. */
static unsigned int vetted_filters;

/* Why a confined process that has no mark makes no more syscalls. */
static enum reason lockout;

/* A slot of this process. It tells threads that have none about filters that BPF has seen. */
static const struct slot *filter_probe_slot;
static stored_id filter_probe_pid;

/* Each side counts itself in and then looks at the other, so at least one gives way. */
static int enrolling;
static int installing;

/* This thread's share of the enrolments: one that it has interrupted, or has jumped out of. */
static THREAD_LOCAL int own_enrolments;

static void count_in(void)
{
	__atomic_add_fetch(&enrolling, 1, __ATOMIC_SEQ_CST);
	STORE(own_enrolments, LOAD(own_enrolments) + 1);
}

static void count_out(void)
{
	STORE(own_enrolments, LOAD(own_enrolments) - 1);
	__atomic_sub_fetch(&enrolling, 1, __ATOMIC_RELEASE);
}

static void stand_aside(void)
{
	STORE(filtered, true);
	STORE(self.key, 0); /* another thread may be opening the gates just now */
	process_shut_gates();
}

bool seccomp_forbids(void)
{
	return LOAD(filtered);
}

unsigned int seccomp_refused(unsigned int needs)
{
	return __atomic_load_n(&refused, __ATOMIC_SEQ_CST) & needs;
}

/* Pairs with process_open_gates(). */
void seccomp_note_refusals(unsigned int needs)
{
	if (!needs)
		return;
	__atomic_or_fetch(&refused, needs, __ATOMIC_SEQ_CST);
	for (enum route route = 0; route < ROUTES; route++)
		for (enum call call = 0; call < SYMBOL_COUNT; call++)
			if (need_of[call] & needs)
				STORE(process->gates[route][call], 0);
}

bool seccomp_is_vetted(void)
{
	return LOAD(inheritance) == VETTED;
}

void seccomp_note_reply(const struct inquiry *reply)
{
	const bool has_more = seccomp_is_vetted() && reply->filter_count != LOAD(vetted_filters);

	seccomp_note_refusals(reply->refused | (has_more ? IO_NEEDS : 0));
}

/* An older daemon, or one whose own folder has been mounted, can say only whether there is one. */
static enum reason ask_whether_filtered(void)
{
	long fd = open_as_the_loader_does(PUBLIC_FILTERED);
	bool answer = true;
	long length;

	if (fd < 0)
		return pin_failure(fd);
	length = sys(SYS_read, fd, &answer, sizeof(answer));
	sys(SYS_close, fd);
	if (length < 0)
		return pin_failure(length);
	/* Children that a signal handler forked meanwhile have read it all. */
	if (!length)
		return REASON_BUSY;
	if (answer && !options.allow_seccomp)
		return REASON_SECCOMP;
	STORE(inheritance, NO_FILTER);
	return REASON_NONE;
}

/* If there is a filter, @inquiry stays open. */
static enum reason ask_about_inheritance(struct open_inquiry *inquiry, unsigned int needs)
{
	const unsigned int promised = options.allow_seccomp ? NEED_PINS | NEED_TABLE : 0;
	const struct inquiry *reply = &inquiry->content;
	long result;
	bool is_vetted;

	inquiry->content = inquiry_about(needs | promised);
	/* The others will ask too, and no mark tells them of a filter that they have already. */
	inquiry->content.is_for_all_threads = !options.allow_seccomp;
	result = inquiry_open(inquiry);
	if (result == ENROL_BUSY || result == ENROL_FILTERED)
		return (enum reason)result;
	if (result) {
		const enum reason older = ask_whether_filtered();

		return older == REASON_NO_DAEMON && result < 0 ? pin_failure(result) : older;
	}
	if (reply->refused & promised)
		options.allow_seccomp = false; /* the user was wrong */
	is_vetted = reply->filter_count && !options.allow_seccomp;
	seccomp_note_refusals(reply->refused | (is_vetted ? IO_NEEDS & ~needs : 0));
	STORE(vetted_filters, reply->filter_count);
	STORE(inheritance, is_vetted ? VETTED : NO_FILTER);
	if (!is_vetted)
		inquiry_close(inquiry);
	return REASON_NONE;
}

static enum reason ask_once(unsigned int needs)
{
	struct open_inquiry inquiry;
	const enum reason reason = ask_about_inheritance(&inquiry, needs);

	inquiry_close(&inquiry);
	return reason;
}

__attribute__((weak)) unsigned int io_needs(void)
{
	return 0;
}

void seccomp_ask_early(void)
{
	const unsigned int needs = io_needs();

	if ((needs || options.allow_seccomp) && ask_once(needs) == REASON_SECCOMP)
		stand_aside();
}

/* The slot may have passed to a stranger since. A forked child still believes its parent's. */
static bool reports_filter(const struct slot *slot, stored_id pid)
{
	return slot && LOAD(slot->filtered) && LOAD(slot->pid) == pid;
}

/* What is known, with no syscall, of filters that have come since the process first asked. */
static enum reason later_filter(void)
{
	if (LOAD(filtered) || reports_filter(self.slot, self.pid) ||
	    reports_filter(LOAD(filter_probe_slot), LOAD(filter_probe_pid)))
		return REASON_SECCOMP;
	if (!seccomp_is_vetted())
		return REASON_NONE;
	switch (mark_check()) {
	case MARK_ABSENT:
		return LOAD(lockout);
	case MARK_UNWATCHED:
		return REASON_UNWATCHED;
	case MARK_CHANGED:
		return REASON_SECCOMP;
	default:
		return REASON_NONE;
	}
}

bool seccomp_begin_lockout(void)
{
	enum reason none = REASON_NONE;

	return __atomic_compare_exchange_n(&lockout, &none, REASON_BUSY, false, __ATOMIC_SEQ_CST,
					   __ATOMIC_SEQ_CST);
}

void seccomp_set_lockout(enum reason reason)
{
	__atomic_store_n(&lockout, reason, __ATOMIC_SEQ_CST);
}

enum reason seccomp_lockout(void)
{
	return mark_instance() ? REASON_NONE : LOAD(lockout);
}

/* For one installed by an inline syscall. Far more filters permit this than bpf(). */
static bool has_first_filter(void)
{
	const long mode = seccomp_is_vetted() ? 0 : sys(SYS_prctl, PR_GET_SECCOMP);

	return mode && mode != -EINVAL;
}

/* prctl() cannot tell two filters from one, so a confined process has only its mark. */
static enum reason check_again(void)
{
	return later_filter() ?: has_first_filter() ? REASON_SECCOMP : REASON_NONE;
}

enum reason seccomp_check_sockets(void)
{
	if (options.allow_seccomp)
		return REASON_NONE;
	return seccomp_refused(NEED_SOCKETS) ? REASON_SECCOMP : check_again();
}

bool seccomp_may_open(const char *path)
{
	return !options.allow_seccomp &&
	       !(LOAD(inheritance) == UNKNOWN ? later_filter() : check_again()) && can_open(path);
}

static enum reason look_for_filter(struct open_inquiry *inquiry)
{
	if (LOAD(inheritance) != UNKNOWN || LOAD(filtered))
		return check_again();
	return inquiry ? ask_about_inheritance(inquiry, BROKERED_NEEDS) : ask_once(0);
}

/* The user has promised that the filters allow bpf(). Without a daemon, there is no call to risk
 * it. */
static enum reason check_promise(void)
{
	if (LOAD(inheritance) == UNKNOWN) {
		const enum reason reason =
			seccomp_refused(NEED_INQUIRY) ? REASON_SECCOMP : ask_once(0);

		if (reason)
			return reason;
	}
	return seccomp_refused(NEED_PINS | NEED_TABLE) ? REASON_NO_MEANS : REASON_NONE;
}

enum reason seccomp_enter_to_enrol(struct open_inquiry *inquiry)
{
	enum reason reason;

	if (options.allow_seccomp) {
		reason = check_promise();
		if (options.allow_seccomp)
			return reason;
	}
	count_in();
	reason = __atomic_load_n(&installing, __ATOMIC_SEQ_CST) ? REASON_BUSY
								: look_for_filter(inquiry);
	if (reason == REASON_SECCOMP)
		stand_aside();
	if (reason)
		count_out();
	return reason;
}

enum reason seccomp_enter(void)
{
	return seccomp_enter_to_enrol(NULL);
}

static enum reason vet(unsigned int needs)
{
	struct inquiry inquiry = inquiry_about(needs);
	const long result = inquire_once(&inquiry);

	if (result)
		return result == ENROL_BUSY ? REASON_BUSY : REASON_SECCOMP;
	return inquiry.refused ? REASON_REFUSED : REASON_NONE;
}

enum reason seccomp_enter_alone(unsigned int needs)
{
	enum reason reason;

	count_in();
	reason = __atomic_load_n(&installing, __ATOMIC_SEQ_CST) ? REASON_BUSY : later_filter();
	if (!reason &&
	    (seccomp_refused(NEED_INQUIRY) ||
	     (LOAD(inheritance) == NO_FILTER && !options.allow_seccomp && has_first_filter())))
		reason = REASON_SECCOMP;
	if (!reason &&
	    (seccomp_is_vetted() || !file_has("/proc/thread-self/status", "\nSeccomp:\t0\n")))
		reason = vet(needs);
	if (reason)
		count_out();
	return reason;
}

bool seccomp_may_refuse(unsigned int needs)
{
	return (LOAD(refused) & needs) || (!options.allow_seccomp && later_filter());
}

void seccomp_leave(bool enrolled)
{
	const struct slot *seen = LOAD(filter_probe_slot);

	if (!LOAD(own_enrolments))
		return;
	/* Keep the first, usually the main thread's, for as long as it belongs to this process. */
	if (enrolled && (!seen || LOAD(seen->pid) != self.pid)) {
		STORE(filter_probe_pid, self.pid);
		STORE(filter_probe_slot, self.slot);
	}
	count_out();
}

/* Bounded: another thread may have jumped out of its enrolment, or been lost in a fork. */
static void drain_enrolments(void)
{
	const struct timespec millisecond = { .tv_nsec = 1000000 };

	for (int i = 0; i < DRAIN_MILLISECONDS &&
			__atomic_load_n(&enrolling, __ATOMIC_SEQ_CST) > LOAD(own_enrolments);
	     i++)
		sys(SYS_nanosleep, &millisecond, NULL);
}

void seccomp_before_install(bool on_all_threads)
{
	__atomic_add_fetch(&installing, 1, __ATOMIC_SEQ_CST);
	if (on_all_threads && !LOAD(filtered) && !seccomp_refused(NEED_SLEEP))
		drain_enrolments();
}

void seccomp_after_install(bool has_succeeded)
{
	if (has_succeeded)
		stand_aside();
	__atomic_sub_fetch(&installing, 1, __ATOMIC_RELEASE);
}

void seccomp_note_trusted(const struct sock_fprog *filter)
{
	const unsigned int needs = NEED_INQUIRY | NEED_PINS | NEED_TABLE | NEED_RANDOM | IO_NEEDS;

	if (filter)
		seccomp_note_refusals(refusals_of(filter, needs));
}
