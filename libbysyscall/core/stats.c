// SPDX-License-Identifier: MIT
/* BYSYSCALL_LOG=info. It keeps the gates shut, so only the slow path has to count. */
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "counts.h"
#include "options.h"
#include "proc_files.h"
#include "process.h"
#include "seccomp.h"
#include "stats.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): glibc's. musl lacks the first. */
extern int __cxa_thread_atexit_impl(void (*)(void *), void *, void *) __attribute__((weak));
extern void *__dso_handle __attribute__((visibility("hidden")));
/* NOLINTEND(bugprone-reserved-identifier) */

const char *stats_program;
static long report_fd = STDERR_FILENO;

/* Many programs close stderr in an atexit() handler. This runs before those; the report, after. */
static void keep_stderr(void *unused)
{
	long copy = seccomp_forbids() || seccomp_refused(NEED_REPORT)
			    ? -1
			    : sys(SYS_fcntl, STDERR_FILENO, F_DUPFD_CLOEXEC, 3);

	(void)unused;
	if (copy >= 0)
		report_fd = copy;
}

void stats_start(void)
{
	if (__cxa_thread_atexit_impl)
		__cxa_thread_atexit_impl(keep_stderr, NULL, &__dso_handle);
}

/* The report leaves in one write, so that those of several processes do not mix. */
static char report[PIPE_BUF];
static size_t report_length;
static bool has_begun;

static void say(const char *subject, const char *verb, const char *object, const char *end)
{
	const char *const parts[] = { subject, verb, object, end };
	size_t length = LOAD(report_length);

	for (size_t i = 0; i < sizeof(parts) / sizeof(parts[0]); i++)
		for (const char *c = parts[i]; *c && length < sizeof(report) - 1; c++)
			report[length++] = (char)(*c >= ' ' && *c <= '~' ? *c : '?');
	if (length < sizeof(report))
		report[length++] = '\n';
	STORE(report_length, length);
}

static void send_report(void)
{
	sys(SYS_write, report_fd, report, report_length);
	report_length = 0;
	has_begun = false;
}

/* By hand, because a hardened build's snprintf() is a symbol that musl lacks. */
static void say_bypassed(const char *name, uint64_t number)
{
	char digits[sizeof("18446744073709551615")] = "";
	char *first = &digits[sizeof(digits) - 1];

	for (; number; number /= 10)
		*--first = (char)('0' + number % 10);
	say(name, ": bypassed ", first, " times");
}

/* Scripts expect a lone process's report to have no heading. */
static void begin_report(void)
{
	char pid[LONGEST_PID + 1];

	if (!has_begun && !seccomp_may_refuse(NEED_INQUIRY) && has_client_relatives(pid)) {
		say("bysyscall: process ", pid, ", ", "");
		report_length--; /* the line goes on */
		say(stats_program, ":", "", "");
	}
	has_begun = true;
}

void stats_warn(void)
{
	if (!monitor.mistakes[MISTAKE_LOG])
		return;
	say("bysyscall", ": ", monitor.mistakes[MISTAKE_LOG], "");
	send_report();
}

static bool has_printed;

void stats_print(const char *name, uint64_t bypassed, const char *fallback_reason)
{
	begin_report();
	if (bypassed)
		say_bypassed(name, bypassed);
	else if (fallback_reason)
		say(name, ": asked the kernel: ", fallback_reason, "");
	has_printed |= bypassed || fallback_reason;
}

void stats_report(void)
{
	if (!monitor.has_stats)
		return;
	begin_report();
	for (enum mistake kind = 0; kind < MISTAKE_LOG; kind++)
		if (monitor.mistakes[kind])
			say("bysyscall", ": ", monitor.mistakes[kind], "");
	for (enum call call = 0; call < SYMBOL_COUNT; call++)
		stats_print(name_of[call], LOAD(process->bypassed[call]),
			    LOAD(counts.reasons[call]));
	if (!has_printed)
		say("bysyscall", ": ", "this process made none of the calls that can be bypassed",
		    "");
	send_report();
}

/* After any other destructor that prints. GCC drops the priority of one that a header declares. */
__attribute__((destructor(101))) static void report_at_exit(void)
{
	stats_report();
}
