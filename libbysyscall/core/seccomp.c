// SPDX-License-Identifier: MIT
/*
 * Under a seccomp filter the library stands aside: its own syscalls might be fatal, and its answers
 * would hide the filter's. It must find out without a syscall that the filter might punish.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <time.h>

#include "next.h"
#include "options.h"
#include "process.h"
#include "seccomp.h"
#include "table.h"

#define DRAIN_MILLISECONDS 1000

static bool filtered;
static bool inheritance_checked;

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

static long open_as_the_loader_does(const char *path)
{
#ifdef SYS_open
	if (!gnu_get_libc_version)
		return sys(SYS_open, path, O_RDONLY | O_CLOEXEC);
#endif
	return sys(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

/*
 * A filter from before exec has let the dynamic loader open, read and close files, and may allow
 * little else.
 */
static enum reason check_inheritance(void)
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
	return answer ? REASON_SECCOMP : REASON_NONE;
}

/* The slot may have passed to a stranger since. A forked child still believes its parent's. */
static bool reports_filter(const struct slot *slot, stored_id pid)
{
	return slot && LOAD(slot->filtered) && LOAD(slot->pid) == pid;
}

static bool is_known_filtered(void)
{
	return LOAD(filtered) || reports_filter(self.slot, self.pid) ||
	       reports_filter(LOAD(filter_probe_slot), LOAD(filter_probe_pid));
}

bool seccomp_may_open(const char *path)
{
	long fd = options.allow_seccomp || is_known_filtered() ? -1 : open_as_the_loader_does(path);

	if (fd >= 0)
		sys(SYS_close, fd);
	return fd >= 0;
}

static enum reason look_for_filter(void)
{
	enum reason found;
	long mode;

	if (is_known_filtered())
		return REASON_SECCOMP;
	if (!LOAD(inheritance_checked)) {
		found = check_inheritance();
		STORE(inheritance_checked, !found);
		return found;
	}
	/* For one installed by an inline syscall. Far more filters permit this than bpf(). */
	mode = sys(SYS_prctl, PR_GET_SECCOMP);
	return mode && mode != -EINVAL ? REASON_SECCOMP : REASON_NONE;
}

/* If this gives no reason, the caller may make syscalls until seccomp_leave(). */
enum reason seccomp_enter(void)
{
	enum reason reason;

	if (options.allow_seccomp)
		return REASON_NONE;
	count_in();
	reason = __atomic_load_n(&installing, __ATOMIC_SEQ_CST) ? REASON_BUSY : look_for_filter();
	if (reason == REASON_SECCOMP)
		stand_aside();
	if (reason)
		count_out();
	return reason;
}

void seccomp_leave(bool enrolled)
{
	const struct slot *seen = LOAD(filter_probe_slot);

	if (options.allow_seccomp)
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
	if (on_all_threads && !LOAD(filtered))
		drain_enrolments();
}

void seccomp_after_install(bool has_succeeded)
{
	if (has_succeeded)
		stand_aside();
	__atomic_sub_fetch(&installing, 1, __ATOMIC_RELEASE);
}
