// SPDX-License-Identifier: MIT
/* mlockall() counts all of a process's mappings against its limit, and the table is a large one. */
#include <errno.h>

#include "connect.h"
#include "enrol.h"
#include "next.h"

int lock_memory(int flags)
{
	const int saved_errno = has_tls() ? errno : 0;
	const int result = (int)forward(BY_NAME, CALL_mlockall, 0, flags, 0, 0);

	if (!result || !has_tls() || errno != ENOMEM || LOAD(connection) || enrol_for(NEED_TABLE) ||
	    !table_shrink())
		return result;
	errno = saved_errno;
	return (int)forward(BY_NAME, CALL_mlockall, 0, flags, 0, 0);
}
