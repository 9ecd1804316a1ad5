// SPDX-License-Identifier: MIT
#include "confinement.h"

#include <sched.h>

#include "doorbell.h"
#include "enrol.h"
#include "options.h"
#include "seccomp.h"
#include "table.h"

/* Servers chroot, so that needs no other sign. But most programs that change uid are about to exec.
 */
static bool is_worth_preparing(enum confinement kind)
{
	if (self.failure == REASON_NO_DAEMON && !table_start())
		return false;
	if (kind == NEW_ROOT)
		return true;
	return LOAD(has_asked) &&
	       (kind == NEW_MOUNTS || (kind == NEW_UID && seccomp_may_open(PUBLIC_RESTRICTED)));
}

void before_confinement(enum confinement kind, long first)
{
	/* The daemon has tested that its hooks see this, but a sysctl may have changed that since.
	 */
	if (kind == NEW_USERS && (first & CLONE_NEWUSER))
		STORE(self.key, 0);
	if (kind == NEW_ROOT)
		STORE(has_changed_root, true);
	if (__atomic_load_n(&options.ready, __ATOMIC_ACQUIRE) && options.groups &&
	    !seccomp_forbids() && is_worth_preparing(kind) && !enrol_for_good())
		STORE(self.wait, 0);
}
