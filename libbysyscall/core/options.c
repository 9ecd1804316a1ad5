// SPDX-License-Identifier: MIT
#include "options.h"

#include "core/symbols/libc.h"
#include "names.h"

struct options options;

static const char *skip_separators(const char *text)
{
	while (*text && (*text == ',' || (unsigned char)*text <= ' '))
		text++;
	return text;
}

/* By hand, because each page of libc that a short-lived program would not touch costs it 1%. */
static bool value_is(const char *value, const char *lower_case_word)
{
	if (!value)
		return false;
	for (value = skip_separators(value); *lower_case_word; value++, lower_case_word++)
		if ((*value | ('a' - 'A')) != *lower_case_word)
			return false;
	return !*skip_separators(value);
}

static bool waits_until_hot(void)
{
	const char *when = libc_secure_getenv("BYSYSCALL_ENROL");

	if (when && !value_is(when, "hot") && !value_is(when, "first") && !value_is(when, ""))
		monitor.mistakes[MISTAKE_ENROL] =
			"BYSYSCALL_ENROL is neither hot nor first; see libbysyscall(7)";
	return value_is(when, "hot");
}

static bool wants_stats(void)
{
	const char *level = libc_secure_getenv("BYSYSCALL_LOG");

	if (level && !value_is(level, "info") && !value_is(level, "off") &&
	    !value_is(level, "none") && !value_is(level, "0") && !value_is(level, ""))
		monitor.mistakes[MISTAKE_LOG] = LOG_MISTAKE;
	return value_is(level, "info");
}

void options_read(void)
{
	const char *calls = libc_secure_getenv("BYSYSCALL_CALLS");

	monitor.has_stats = wants_stats();
	options.allow_seccomp = value_is(libc_secure_getenv("BYSYSCALL_SECCOMP"), "allow");
	options.waits_until_hot = waits_until_hot() && !monitor.has_stats;
	options.groups = ALL_GROUPS | GROUP_RANDOM;
	if (calls && *calls && !value_is(calls, "all") &&
	    names_parse(library_group_names, calls, &options.groups))
		monitor.mistakes[MISTAKE_CALLS] =
			"BYSYSCALL_CALLS names an unknown group; see libbysyscall(7)";
}
