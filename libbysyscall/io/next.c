// SPDX-License-Identifier: MIT
/* The definitions that the I/O library's wrappers hide. */
#include "io.h"

#define NAME(name, ...) #name,
#define CURRENT_VERSION(name, current, old) [WRAPPED_##name] = #current,
#define OLD_VERSION(name, current, old) [WRAPPED_old_##name] = #old,

static const char *const names[WRAPPED_COUNT] = { FOR_EACH_WRAPPED(NAME) FOR_EACH_VERSIONED(NAME) };
static const char *const versions[WRAPPED_COUNT] = { FOR_EACH_VERSIONED(CURRENT_VERSION)
							     FOR_EACH_VERSIONED(OLD_VERSION) };

void *io_next[WRAPPED_COUNT];

static void *look_up(enum wrapped which, void *(*find)(const char *name, const char *version))
{
	void *found = versions[which] ? find(names[which], versions[which]) : NULL;

	return found ?: find(names[which], NULL);
}

static bool all_were_sought;

void io_resolve_all(void)
{
	for (enum wrapped which = 0; which < WRAPPED_COUNT; which++)
		STORE(io_next[which], look_up(which, next_definition));
	STORE(all_were_sought, true);
}

/*
 * What was missing at the start may come and go with dlopen(), so it is sought at each call. Before
 * glibc 2.34, that is how a plugin's sem_wait() reaches the libpthread that came with it.
 */
void *io_resolve(enum wrapped which)
{
	int saved_errno = errno;
	void *found = LOAD(all_were_sought) ? NULL : look_up(which, next_definition);

	if (found)
		STORE(io_next[which], found);
	else
		found = look_up(which, next_in_load_order) ?: stand_in_for(which);
	errno = saved_errno;
	return found;
}
