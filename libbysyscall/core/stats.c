// SPDX-License-Identifier: MIT
/* BYSYSCALL_LOG=info. It keeps the gates shut, so only the slow path has to count. */
#include <fcntl.h>
#include <unistd.h>

#include "options.h"
#include "process.h"
#include "seccomp.h"
#include "stats.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): glibc's. musl lacks the first. */
extern int __cxa_thread_atexit_impl(void (*)(void *), void *, void *) __attribute__((weak));
extern void *__dso_handle __attribute__((visibility("hidden")));
/* NOLINTEND(bugprone-reserved-identifier) */

static enum reason last_failure[SYMBOL_COUNT];
static long report_fd = STDERR_FILENO;

void stats_count(enum call call, enum reason outcome)
{
	if (!options.stats)
		return;
	if (outcome)
		STORE(last_failure[call], outcome);
	else
		__atomic_add_fetch(&process->bypassed[call], 1, __ATOMIC_RELAXED);
}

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

/* One write a line, so that the lines of several processes do not mix. */
static void say(const char *subject, const char *verb, const char *object, const char *end)
{
	const char *const parts[] = { subject, verb, object, end, "\n" };
	char line[256];
	size_t length = 0;

	for (size_t i = 0; i < sizeof(parts) / sizeof(parts[0]); i++)
		for (const char *c = parts[i]; *c && length < sizeof(line); c++)
			line[length++] = *c;
	sys(SYS_write, report_fd, line, length);
}

/* By hand, because a hardened build's snprintf() is a symbol that musl lacks. */
static void say_bypassed(const char *name, uint64_t count)
{
	char digits[sizeof("18446744073709551615")] = "";
	char *first = &digits[sizeof(digits) - 1];

	for (; count; count /= 10)
		*--first = (char)('0' + count % 10);
	say(name, ": bypassed ", first, " times");
}

static bool has_printed;

void stats_print(const char *name, uint64_t bypassed, const char *fallback_reason)
{
	if (bypassed)
		say_bypassed(name, bypassed);
	else if (fallback_reason)
		say(name, ": asked the kernel: ", fallback_reason, "");
	has_printed |= bypassed || fallback_reason;
}

/* After any other destructor that prints. */
__attribute__((destructor(101))) void stats_report(void)
{
	if (!options.stats)
		return;
	if (options.unknown_group)
		say("bysyscall", ": ", "BYSYSCALL_CALLS names an unknown group; ",
		    "see libbysyscall(7)");
	if (options.unknown_enrol)
		say("bysyscall", ": ", "BYSYSCALL_ENROL is neither hot nor first; ",
		    "see libbysyscall(7)");
	for (enum call call = 0; call < SYMBOL_COUNT; call++)
		stats_print(name_of[call], LOAD(process->bypassed[call]),
			    reason_text(LOAD(last_failure[call])));
	if (!has_printed)
		say("bysyscall", ": ", "this process made none of the calls that can be bypassed",
		    "");
}
