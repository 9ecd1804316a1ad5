// SPDX-License-Identifier: MIT
/* The constructor. By default it makes no syscall: a program that never asks pays next to nothing.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "next.h"
#include "options.h"
#include "origin.h"
#include "seccomp.h"
#include "stats.h"

static void check_library(void)
{
	const char *modes = secure_getenv("BYSYSCALL_IO");

	if (modes && *modes && !io_needs() &&
	    !strstr(secure_getenv("LD_PRELOAD") ?: "", "libbysyscall-io"))
		monitor.mistakes[MISTAKE_LIBRARY] =
			"BYSYSCALL_IO needs libbysyscall-io.so, and this is the plain library";
}

/* Before the I/O library's, which consults the options. */
__attribute__((constructor(101))) static void setup(void)
{
	int saved_errno = errno;

	options_read(is_preloaded_everywhere);
	/* Now, because dlsym() is not async-signal-safe and the wrappers must be. */
	next_resolve_all();
	seccomp_ask_early();
	check_library();
	stats_warn();
	stats_program = program_invocation_short_name;
	if (monitor.has_stats)
		stats_start();
	__atomic_store_n(&options.ready, true, __ATOMIC_RELEASE);
	errno = saved_errno;
}
