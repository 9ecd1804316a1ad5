// SPDX-License-Identifier: MIT
/* Whether users other than root can be served here. */
#include "instance.h"
#include "kernel_features.h"
#include "proc.h"

enum root_only why_root_only(__u32 gid)
{
	/* Such a user could write to the table from a program of their own. When in doubt, they
	 * can. */
	if (proc_sysctl("kernel/unprivileged_bpf_disabled") < 1)
		return ROOT_ONLY_SYSCTL;
	if (!kernel_has(FEATURE_USERS_OPEN_PINS))
		return ROOT_ONLY_OLD_KERNEL;
	/* In a container with the host's pid namespace, only the first process has the host's
	 * /proc. */
	return proc_hides_processes(THIS_PROCESS, gid) || proc_hides_processes(1, gid)
		       ? ROOT_ONLY_HIDEPID
		       : ROOT_ONLY_NO;
}

const char *root_only_text(enum root_only why)
{
	if (why == ROOT_ONLY_HIDEPID)
		return "/proc has hidepid, and the table would show users what that hides; give "
		       "--group the group that /proc exempts";
	if (why == ROOT_ONLY_OLD_KERNEL)
		return "this kernel lets no other user open the table; upgrade to Linux 5.19 or "
		       "later";
	return "with kernel.unprivileged_bpf_disabled=0, users could alter the table; set it to 2 "
	       "and start again";
}
