// SPDX-License-Identifier: MIT
#include "options.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "names.h"

struct options options;

static bool variable_is(const char *variable, const char *word)
{
	const char *value = secure_getenv(variable);
	size_t length = strlen(word);

	if (!value)
		return false;
	value += strspn(value, NAME_SEPARATORS);
	return !strncasecmp(value, word, length) &&
	       !value[length + strspn(value + length, NAME_SEPARATORS)];
}

void options_read(void)
{
	const char *calls = secure_getenv("BYSYSCALL_CALLS");

	options.stats = variable_is("BYSYSCALL_LOG", "info");
	options.allow_seccomp = variable_is("BYSYSCALL_SECCOMP", "allow");
	options.groups = ALL_GROUPS;
	if (calls && *calls)
		options.unknown_group = names_parse(group_names, calls, &options.groups);
}
