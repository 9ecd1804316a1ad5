// SPDX-License-Identifier: MIT
#include "options.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "names.h"

struct options options;

static bool value_is(const char *value, const char *word)
{
	size_t length = strlen(word);

	if (!value)
		return false;
	value += strspn(value, NAME_SEPARATORS);
	return !strncasecmp(value, word, length) &&
	       !value[length + strspn(value + length, NAME_SEPARATORS)];
}

static bool waits_until_hot(bool (*is_everywhere)(void))
{
	const char *when = secure_getenv("BYSYSCALL_ENROL");

	if (value_is(when, "hot") || value_is(when, "first"))
		return value_is(when, "hot");
	options.unknown_enrol = when && !value_is(when, "");
	return is_everywhere && is_everywhere();
}

void options_read(bool (*is_everywhere)(void))
{
	const char *calls = secure_getenv("BYSYSCALL_CALLS");

	options.stats = value_is(secure_getenv("BYSYSCALL_LOG"), "info");
	options.allow_seccomp = value_is(secure_getenv("BYSYSCALL_SECCOMP"), "allow");
	options.waits_until_hot = waits_until_hot(is_everywhere) && !options.stats;
	options.groups = ALL_GROUPS;
	if (calls && *calls)
		options.unknown_group = names_parse(group_names, calls, &options.groups);
}
