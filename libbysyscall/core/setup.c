// SPDX-License-Identifier: MIT
/* The constructor. It makes no syscall: a program that never asks pays next to nothing. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "client.h"
#include "groups.h"

#define GROUP_ENTRY(name, group) [CALL_##name] = (group),
#define NAME_ENTRY(name, group) [CALL_##name] = #name,

const unsigned char group_of[SYMBOL_COUNT] = { FOR_EACH_SYMBOL(GROUP_ENTRY) };
const char *const name_of[SYMBOL_COUNT] = { FOR_EACH_SYMBOL(NAME_ENTRY) };

struct options options;

static bool variable_is(const char *variable, const char *word)
{
	const char *value = secure_getenv(variable);
	size_t length = strlen(word);

	if (!value)
		return false;
	value += strspn(value, GROUP_SEPARATORS);
	return !strncasecmp(value, word, length) &&
	       !value[length + strspn(value + length, GROUP_SEPARATORS)];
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

/* Before the I/O library's, which consults the options. */
__attribute__((constructor(101))) static void setup(void)
{
	int saved_errno = errno;

	options_read();
	/* Now, because dlsym() is not async-signal-safe and the wrappers must be. */
	next_resolve_all();
	if (options.stats)
		stats_start();
	__atomic_store_n(&options.ready, true, __ATOMIC_RELEASE);
	errno = saved_errno;
}
