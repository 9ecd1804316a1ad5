// SPDX-License-Identifier: MIT
/* The constructor. The link makes it the first to run, so that no thread or filter precedes it. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "connect.h"
#include "next.h"
#include "options.h"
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

/* Before the I/O library's, which consults the options. Only glibc passes the arguments. */
__attribute__((constructor(101))) static void setup(int argc, char **argv, char **envp)
{
	int saved_errno = errno;

	/* glibc's own constructor has yet to store the same. With dlopen(), both are null or not.
	 */
	(void)argc;
	(void)argv;
	if (gnu_get_libc_version && !environ)
		environ = envp;
	options_read();
	/* Now, because the search is not async-signal-safe and the wrappers must be. */
	next_resolve_all();
	connect_at_start(MAX_SLOTS);
	check_library();
	stats_warn();
	stats_program = &program_invocation_short_name;
	if (monitor.has_stats)
		stats_start();
	errno = saved_errno;
}
