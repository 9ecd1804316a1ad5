// SPDX-License-Identifier: MIT
/* The functions of bysyscall/bysyscall.h. */
#include <bysyscall/bysyscall.h>

#include "core/connect/enrol.h"
#include "core/options.h"

EXPORT const char *bysyscall_version(void)
{
	return BYSYSCALL_VERSION;
}

EXPORT const char *bysyscall_status(void)
{
	const enum reason failure = has_tls() ? enrol_for(0) : REASON_TOO_EARLY;

	if (failure)
		return reason_text(failure);
	self.wait = 0;
	return table->header.groups & options.groups ? NULL : reason_text(REASON_OPTED_OUT);
}
