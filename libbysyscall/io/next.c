// SPDX-License-Identifier: MIT
/* The definitions that the I/O library's wrappers hide. */
#include <dlfcn.h>

#include "io.h"

#pragma weak dlvsym /* musl has no versions */

#define NAME(name, ...) #name,
#define CURRENT_VERSION(name, current, old) [WRAPPED_##name] = #current,
#define OLD_VERSION(name, current, old) [WRAPPED_old_##name] = #old,

static const char *const names[WRAPPED_COUNT] = { FOR_EACH_WRAPPED(NAME) FOR_EACH_VERSIONED(NAME) };
static const char *const versions[WRAPPED_COUNT] = { FOR_EACH_VERSIONED(CURRENT_VERSION)
							     FOR_EACH_VERSIONED(OLD_VERSION) };

void *io_next[WRAPPED_COUNT];

/* A program that probes for a function finds ours, even where its libc has none. */
static long not_implemented(void)
{
	return with_errno(-ENOSYS);
}

void *io_resolve(enum wrapped which)
{
	int saved_errno = errno;
	void *found =
		versions[which] && dlvsym ? dlvsym(RTLD_NEXT, names[which], versions[which]) : NULL;

	found = found ?: dlsym(RTLD_NEXT, names[which]) ?: (void *)not_implemented;
	dlerror(); /* the host must not find a failure of ours there */
	errno = saved_errno;
	STORE(io_next[which], found);
	return found;
}
