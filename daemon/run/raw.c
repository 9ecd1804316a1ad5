// SPDX-License-Identifier: MIT
/* Starting a program with the raw runtime in it. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "arch/arch.h"
#include "command.h"
#include "find.h"
#include "inject/follow.h"
#include "inject/notice.h"
#include "kernel_features.h"
#include "lasting_cache.h"
#include "launch.h"
#include "query.h"
#include "signal_mask.h"

#ifdef __x86_64__
#include <asm/hwcap2.h>
#include <sys/platform/x86.h>
#define CPU_SUFFICES ((getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE) && CPU_FEATURE_ACTIVE(XSAVE))
#else
#define CPU_SUFFICES true
#endif

static int make_plan(const struct launch *launch, struct plan *plan)
{
	struct stat root;

	if (!CPU_SUFFICES)
		return fail("--raw and --hook need FSGSBASE and XSAVE: Linux 5.9, on a CPU "
			    "from 2012 or later");
	if (launch->strict && kernel_require(FEATURE_USER_DISPATCH))
		return -1;
	if (launch->strict && !ARCH_HAS_STRICT)
		return fail("--strict cannot use Syscall User Dispatch on this architecture; leave "
			    "it out");
	if (launch->hook && !realpath(launch->hook, plan->hook))
		return fail("cannot find the hook '%s': %m; give the path of a shared library",
			    launch->hook);
	if (stat("/", &root))
		return fail("cannot examine /: %m");
	plan->root_device = root.st_dev;
	plan->root_inode = root.st_ino;
	plan->answers = launch->raw;
	plan->strict = launch->strict;
	plan->stats = launch->stats;
	plan->is_first = true;
	plan->cache = NO_CACHE;
	return find_library(RUNTIME_NAME, plan->runtime);
}

int launch_raw(const struct launch *launch, char **argv)
{
	static struct plan plan;
	struct connect_query query = { .wanted = NEED_RAW };
	char found[PATH_MAX];
	const char *program = find_program(argv[0], found);
	struct tracer *tracer;
	uint64_t mask;
	bool has_daemon;

	if (make_plan(launch, &plan))
		exit(EXIT_FAILURE);
	/* Every later exec has the same filters. Without a daemon to ask, the tracer has to try. */
	has_daemon = !query_daemon(&query);
	if (has_daemon && query.refused) {
		notice_unpatched(STDERR_FILENO, program,
				 "a seccomp filter may refuse a call that the runtime needs, such "
				 "as ptrace()");
		return execvp(program, argv);
	}
	if (has_daemon)
		plan.cache = lasting_cache_find(plan.runtime);
	mask = signals_block(ALL_SIGNALS);
	tracer = follow_exec(&plan, AT_FDCWD, program, 0);
	signals_restore(mask);
	execvp(program, argv);
	follow_cancel(tracer);
	return -1;
}
