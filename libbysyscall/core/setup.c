// SPDX-License-Identifier: MIT
/* The constructor. The link asks that it run first, so that no thread or filter precedes it. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "core/connect/connect.h"
#include "core/report/stats.h"
#include "core/seccomp/seccomp.h"
#include "core/symbols/libc.h"
#include "core/symbols/next.h"
#include "options.h"

static void check_library(void)
{
	if (!io_needs() && monitor.switches.lasting.modes &&
	    !strstr(libc_secure_getenv("LD_PRELOAD") ?: "", "libbysyscall-io"))
		monitor.mistakes[MISTAKE_OTHER] =
			VARIABLE(IO) " needs libbysyscall-io.so, and this is the plain library";
}

/* Before the I/O library's, which consults the options. Only glibc passes the arguments. */
__attribute__((constructor(101))) static void setup(int argc, char **argv, char **envp)
{
	int saved_errno = errno;

	(void)argc;
	(void)argv;
	/* glibc's constructor has yet to do the same. A program may have an environ of its own. */
	if (gnu_get_libc_version && !__environ)
		__environ = envp;
	options_read();
	/* Now, because the search is not async-signal-safe and the wrappers must be. */
	next_resolve_all();
	check_library();
	connect_at_start(MAX_SLOTS);
	stats_warn();
	stats_program = &program_invocation_short_name;
	if (monitor.has_stats)
		stats_start();
	errno = saved_errno;
}
