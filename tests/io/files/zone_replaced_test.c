// SPDX-License-Identifier: MIT
/* Portable programs bring their own timegm(), and build it on mktime(). */
#include <time.h>

#include "paths.h"

static int calls;

__attribute__((visibility("default"))) time_t timegm(struct tm *fields)
{
	CHECK_EQ(++calls, 1);
	return mktime(fields) - timezone;
}

TEST(mktime_does_not_call_the_programs_timegm, ABSOLUTE)
{
	unsetenv("TZ");
	mount_tree();
	CHECK_OK(mount("etc", "/etc", "tmpfs", 0, NULL));
	for (int i = 0; i < MANY; i++, calls = 0)
		CHECK_EQ(timegm(&(struct tm){ .tm_mday = 2, .tm_year = 70 }), 86400);
}
