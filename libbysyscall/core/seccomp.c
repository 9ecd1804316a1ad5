// SPDX-License-Identifier: MIT
/*
 * Under a seccomp filter, the library's own syscalls might be fatal, and its answers might hide the
 * filter's. The daemon can tell it what an inherited filter refuses. Under any other it stands
 * aside, and it must learn of one without a syscall that the filter might punish.
 */
#include "seccomp.h"

#include <time.h>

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

/* See inquiry.h. The pointer goes last, and a new table gives a new one. */
static const __u64 *mark;
static __u64 mark_value, mark_tag;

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

static enum reason ask_about_inheritance(unsigned int io)
{
	const unsigned int promised = options.allow_seccomp ? NEED_PINS | NEED_TABLE : 0;
	struct inquiry inquiry = inquiry_about(io | promised);
	long result;

	/* The others will ask too, and no mark tells them of a filter that they have already. */
	inquiry.is_for_all_threads = !options.allow_seccomp;
	result = inquire_once(&inquiry);
	if (result == ENROL_BUSY || result == ENROL_FILTERED)
		return (enum reason)result;
	if (result) {
		const enum reason older = ask_whether_filtered();

		return older == REASON_NO_DAEMON && result < 0 ? pin_failure(result) : older;
	}
	if (inquiry.refused & promised)
		options.allow_seccomp = false; /* the user was wrong */
	if (inquiry.filter_count && !options.allow_seccomp)
		inquiry.refused |= IO_NEEDS & ~io;
	seccomp_note_refusals(inquiry.refused);
	STORE(vetted_filters, inquiry.filter_count);
	STORE(inheritance, inquiry.filter_count && !options.allow_seccomp ? VETTED : NO_FILTER);
	return REASON_NONE;
}

__attribute__((weak)) unsigned int io_needs(void)
{
	return 0;
}

void seccomp_ask_early(void)
{
	const unsigned int needs = io_needs();

	if ((needs || options.allow_seccomp) && ask_about_inheritance(needs) == REASON_SECCOMP)
		stand_aside();
}

/* The slot may have passed to a stranger since. A forked child still believes its parent's. */
static bool reports_filter(const struct slot *slot, stored_id pid)
{
	return slot && LOAD(slot->filtered) && LOAD(slot->pid) == pid;
}

void seccomp_watch_mark(const __u64 *cells, const struct inquiry *reply)
{
	const __u64 *cell = &cells[FIRST_FILTER_MARK + reply->mark % FILTER_MARKS];

	if (LOAD(mark) == cell)
		return;
	STORE(mark_value, reply->mark_value);
	STORE(mark_tag, reply->mark_tag);
	__atomic_store_n(&mark, cell, __ATOMIC_RELEASE);
}

static bool mark_has_changed(void)
{
	const __u64 *cell = __atomic_load_n(&mark, __ATOMIC_ACQUIRE);
	const __u64 value = cell ? LOAD(*cell) : 0;

	return cell && value >> 32 == LOAD(mark_tag) && value != LOAD(mark_value);
}

static bool is_known_filtered(void)
{
	return LOAD(filtered) || reports_filter(self.slot, self.pid) ||
	       reports_filter(LOAD(filter_probe_slot), LOAD(filter_probe_pid)) ||
	       mark_has_changed();
}

/* For one installed by an inline syscall. Far more filters permit this than bpf(). */
static bool has_first_filter(void)
{
	const long mode = seccomp_is_vetted() ? 0 : sys(SYS_prctl, PR_GET_SECCOMP);

	return mode && mode != -EINVAL;
}

/* prctl() cannot tell two filters from one, so without a mark only the daemon can. */
static bool has_further_filter(void)
{
	struct inquiry inquiry = inquiry_about(0);

	if (!seccomp_is_vetted() || LOAD(mark))
		return false;
	return seccomp_refused(NEED_INQUIRY) || inquire_once(&inquiry) ||
	       inquiry.filter_count != LOAD(vetted_filters);
}

bool seccomp_is_unvetted(void)
{
	return !options.allow_seccomp && (is_known_filtered() || seccomp_refused(NEED_SOCKETS) ||
					  has_first_filter() || has_further_filter());
}

bool seccomp_may_open(const char *path)
{
	long fd = options.allow_seccomp || is_known_filtered() || seccomp_refused(NEED_INQUIRY)
			  ? -1
			  : open_as_the_loader_does(path);

	if (fd >= 0)
		sys(SYS_close, fd);
	return fd >= 0;
}

static enum reason look_for_filter(void)
{
	if (is_known_filtered())
		return REASON_SECCOMP;
	if (LOAD(inheritance) == UNKNOWN)
		return ask_about_inheritance(0);
	return has_first_filter() ? REASON_SECCOMP : REASON_NONE;
}

/* The user has promised that the filters allow bpf(). Without a daemon, there is no call to risk
 * it. */
static enum reason check_promise(void)
{
	if (LOAD(inheritance) == UNKNOWN) {
		const enum reason reason =
			seccomp_refused(NEED_INQUIRY) ? REASON_SECCOMP : ask_about_inheritance(0);

		if (reason)
			return reason;
	}
	return seccomp_refused(NEED_PINS | NEED_TABLE) ? REASON_NO_MEANS : REASON_NONE;
}

/* If this gives no reason, the caller may make syscalls until seccomp_leave(). */
enum reason seccomp_enter(void)
{
	enum reason reason;

	if (options.allow_seccomp) {
		reason = check_promise();
		if (options.allow_seccomp)
			return reason;
	}
	count_in();
	reason = __atomic_load_n(&installing, __ATOMIC_SEQ_CST) ? REASON_BUSY : look_for_filter();
	if (reason == REASON_SECCOMP)
		stand_aside();
	if (reason)
		count_out();
	return reason;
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
	enum reason reason = REASON_SECCOMP;

	count_in();
	if (__atomic_load_n(&installing, __ATOMIC_SEQ_CST))
		reason = REASON_BUSY;
	else if (!is_known_filtered() && !seccomp_refused(NEED_INQUIRY) &&
		 (LOAD(inheritance) != NO_FILTER || options.allow_seccomp || !has_first_filter()))
		reason = !seccomp_is_vetted() &&
					 file_has("/proc/thread-self/status", "\nSeccomp:\t0\n")
				 ? REASON_NONE
				 : vet(needs);
	if (reason)
		count_out();
	return reason;
}

bool seccomp_may_refuse(unsigned int needs)
{
	return (LOAD(refused) & needs) || (!options.allow_seccomp && is_known_filtered());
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
