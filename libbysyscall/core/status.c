// SPDX-License-Identifier: MIT
/* The functions of bysyscall/bysyscall.h. */
#include <bysyscall/bysyscall.h>
#include <stddef.h>

#include "enrol.h"
#include "options.h"

EXPORT const char *bysyscall_version(void)
{
	return BYSYSCALL_VERSION;
}

EXPORT const char *bysyscall_status(void)
{
	enum reason failure;

	if (!__atomic_load_n(&options.ready, __ATOMIC_ACQUIRE))
		return reason_text(REASON_TOO_EARLY);
	failure = enrol(NULL);
	if (failure)
		return reason_text(failure);
	self.wait = 0;
	return self.groups & options.groups ? NULL : reason_text(REASON_OPTED_OUT);
}
