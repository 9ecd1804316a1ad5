// SPDX-License-Identifier: MIT
/* The one check for "this call installs a filter" agrees with the kernel. */
#include <linux/filter.h>

#include "../support/test.h"
#include "core/seccomp/seccomp.h"

static struct sock_filter allow[] = { BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW) };
static struct sock_fprog program = { ARRAY_SIZE(allow), allow };
static long call[4];

/* In a child, which strict mode lets do little but exit. */
static void make_call(void)
{
	bool is_expected = installs_filter((int)call[0], call[1], call[2], call[3]);
	bool is_query = call[0] == SYS_seccomp ? call[1] == SECCOMP_GET_ACTION_AVAIL
					       : call[1] == PR_GET_SECCOMP;

	sys(SYS_exit, is_expected != (!sys(call[0], call[1], call[2], call[3]) && !is_query));
}

TEST(a_call_is_taken_for_a_filter_exactly_when_the_kernel_installs_one, .start = STOPPED)
{
	const long calls[][4] = {
		{ SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, (long)&program },
		{ SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, (long)&program },
		{ SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, 0 },
		{ SYS_seccomp, SECCOMP_SET_MODE_STRICT, 0, 0 },
		{ SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1L << 32, 0 },
		{ SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, 0 },
		{ SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, (long)&allow[0].k },
		{ SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, (long)&program },
		{ SYS_prctl, PR_SET_SECCOMP | 1L << 32, SECCOMP_MODE_FILTER, (long)&program },
		{ SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, 0 },
		{ SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_STRICT, 0 },
		{ SYS_prctl, PR_GET_SECCOMP, 0, 0 },
	};

	if (sys(SYS_prctl, PR_GET_SECCOMP))
		skip("strict mode cannot be entered under a filter");
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		memcpy(call, calls[i], sizeof(call));
		finish(start_fork(make_call));
	}
}
