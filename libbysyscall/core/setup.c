// SPDX-License-Identifier: MIT
/* The constructor. By default it makes no syscall: a program that never asks pays next to nothing.
 */
#include <errno.h>

#include "next.h"
#include "options.h"
#include "origin.h"
#include "seccomp.h"
#include "stats.h"

/* Before the I/O library's, which consults the options. */
__attribute__((constructor(101))) static void setup(void)
{
	int saved_errno = errno;

	options_read(is_preloaded_everywhere);
	/* Now, because dlsym() is not async-signal-safe and the wrappers must be. */
	next_resolve_all();
	seccomp_ask_early();
	if (options.stats)
		stats_start();
	__atomic_store_n(&options.ready, true, __ATOMIC_RELEASE);
	errno = saved_errno;
}
