// SPDX-License-Identifier: MIT
/* mlockall() counts all of a process's mappings against its limit, and the table is a large one. */
#include <errno.h>

#include "connect.h"
#include "core/symbols/next.h"
#include "enrol.h"

static int pass_on(enum route route, long flags)
{
	return (int)(route == BY_NUMBER && has_tls()
			     ? pass_on_syscall(SYS_mlockall, flags, 0, 0, 0, 0, 0)
			     : forward(route, CALL_mlockall, SYS_mlockall, flags, 0, 0));
}

int lock_memory(enum route route, long flags)
{
	const int saved_errno = has_tls() ? errno : 0;
	const int result = pass_on(route, flags);

	if (!result || !has_tls() || errno != ENOMEM || LOAD(connection) || enrol_for(NEED_TABLE) ||
	    !table_shrink())
		return result;
	errno = saved_errno;
	return pass_on(route, flags);
}
