// SPDX-License-Identifier: MIT
/* BYSYSCALL_LOG=info. It keeps the gates shut, so only the slow path has to count. */
#include <fcntl.h>
#include <unistd.h>

#include "core/connect/process.h"
#include "core/options.h"
#include "core/seccomp/proc_files.h"
#include "core/seccomp/seccomp.h"
#include "counts.h"
#include "stats.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): glibc's. musl lacks the first. */
extern int __cxa_thread_atexit_impl(void (*)(void *), void *, void *) __attribute__((weak));
extern void *__dso_handle __attribute__((visibility("hidden")));
/* NOLINTEND(bugprone-reserved-identifier) */

char *const *stats_program;
static long report_fd = STDERR_FILENO;

/* Many programs close stderr in an atexit() handler. This runs before those; the report, after. */
static void keep_stderr(void *unused)
{
	long copy = seccomp_may_refuse(NEED_REPORT)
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

static void say(struct report *report, const char *subject, const char *verb, const char *object,
		const char *end)
{
	const char *const parts[] = { subject, verb, object, end };

	for (size_t i = 0; i < sizeof(parts) / sizeof(parts[0]); i++)
		for (const char *c = parts[i]; *c && report->length < sizeof(report->text) - 1; c++)
			report->text[report->length++] = (char)(*c >= ' ' && *c <= '~' ? *c : '?');
	if (report->length < sizeof(report->text))
		report->text[report->length++] = '\n';
}

/* By hand, because a hardened build's snprintf() is a symbol that musl lacks. */
static void say_bypassed(struct report *report, const char *name, uint64_t count)
{
	char digits[sizeof("18446744073709551615")] = "";
	char *first = &digits[sizeof(digits) - 1];

	for (; count; count /= 10)
		*--first = (char)('0' + count % 10);
	say(report, name, ": bypassed ", first, " times");
}

/* Scripts expect a lone process's report to have none. */
static void say_heading(struct report *report)
{
	char pid[LONGEST_PID + 1];

	if (seccomp_may_refuse(NEED_OPEN) || !has_client_relatives(pid))
		return;
	say(report, "bysyscall: process ", pid, ", ", "");
	report->length--; /* the line goes on */
	say(report, *stats_program, ":", "", "");
}

void stats_warn(void)
{
	static const char line[] = "bysyscall: " LOG_MISTAKE "\n";

	if (monitor.mistakes[MISTAKE_LOG])
		sys(SYS_write, STDERR_FILENO, line, sizeof(line) - 1);
}

void stats_print(struct report *report, const char *name, uint64_t bypassed,
		 const char *fallback_reason)
{
	if (bypassed)
		say_bypassed(report, name, bypassed);
	else if (fallback_reason)
		say(report, name, ": asked the kernel: ", fallback_reason, "");
	report->has_calls |= bypassed || fallback_reason;
}

__attribute__((weak)) void io_report(struct report *report)
{
	(void)report;
}

NOINLINE void stats_report(void)
{
	struct report report = { .length = 0 };

	say_heading(&report);
	for (enum mistake kind = 0; kind < MISTAKE_LOG; kind++)
		if (monitor.mistakes[kind])
			say(&report, "bysyscall", ": ", monitor.mistakes[kind], "");
	for (enum call call = 0; call < COUNTED_CALLS; call++)
		stats_print(&report, name_of[call], LOAD(process.bypassed[call]),
			    LOAD(counts.reasons[call]));
	stats_print(&report, "I/O", 0, monitor.mistakes[MISTAKE_MODES]);
	io_report(&report);
	if (!report.has_calls)
		say(&report, "bysyscall", ": ",
		    "this process made none of the calls that can be bypassed", "");
	sys(SYS_write, report_fd, report.text, report.length);
}

/* After any other destructor of ours. GCC would drop the priority of one that a header declares. */
__attribute__((destructor(101))) static void report_at_exit(void)
{
	if (monitor.has_stats)
		stats_report();
}
