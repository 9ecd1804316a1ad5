// SPDX-License-Identifier: MIT
/*
 * Without TZ, glibc's localtime(), mktime() and tzset() stat /etc/localtime at every call, to see
 * whether it has changed. While we know that it has not, localtime_r() gives the same results.
 */
#include <fcntl.h>
#include <stdlib.h>

#include "paths.h"

/* No zone has moved its clocks by more than a day, or twice within one. */
#define DAY 86400

/* It grows whenever libc may have loaded a zone that TZ names. */
static int spell;

/* Where libc's localtime() and gmtime() put their result. */
static struct tm *shared_result;

/* libc's mktime() settles an ambiguous time by the last one that it was given. */
static time_t last_made;
static bool libc_lags;

/* libc reads environ itself. A program may have its own getenv(), as bash does. */
static bool has_variable(void)
{
	return secure_getenv("TZ");
}

bool zone_is_loaded(void)
{
	struct attempt attempt = { { LOOKUP_ZONE, AT_FDCWD, 0, LOAD(spell) },
				   .path = "/etc/localtime" };

	if (has_variable()) {
		STORE(spell, LOAD(spell) + 1);
		return false;
	}
	if (paths_answer(&attempt))
		return true;
	paths_note(&attempt, 0);
	return false;
}

static void catch_up(void)
{
	const time_t time = LOAD(last_made);
	struct tm fields;

	if (LOAD(libc_lags) && __atomic_exchange_n(&libc_lags, false, __ATOMIC_ACQUIRE) &&
	    localtime_r(&time, &fields))
		NEXT(mktime)(&fields);
}

void zone_hand_over(bool may_make_time)
{
	if (has_variable())
		STORE(spell, LOAD(spell) + 1);
	if (may_make_time)
		catch_up();
}

void zone_tzset(void)
{
	if (!zone_is_loaded())
		NEXT(tzset)();
}

struct tm *zone_localtime(const time_t *time)
{
	struct tm *result = LOAD(shared_result), fields;

	/* Given its own buffer, even localtime_r() makes the stat. */
	if (zone_is_loaded() && result && localtime_r(time, &fields)) {
		*result = fields;
		return result;
	}
	result = NEXT(localtime)(time);
	if (result)
		STORE(shared_result, result);
	return result;
}

static bool has_same_time(const struct tm *a, const struct tm *b)
{
	return a->tm_sec == b->tm_sec && a->tm_min == b->tm_min && a->tm_hour == b->tm_hour &&
	       a->tm_yday == b->tm_yday && a->tm_year == b->tm_year;
}

/* Only a time that the clocks show exactly once. The rest depends on libc's own guesses. */
static bool make_plain_time(struct tm *fields, time_t *time)
{
	struct tm wanted = *fields, before, after, found;
	const time_t as_utc = timegm(&wanted);

	if (as_utc == -1 || !localtime_r(&(time_t){ as_utc - DAY }, &before) ||
	    !localtime_r(&(time_t){ as_utc + DAY }, &after) ||
	    before.tm_gmtoff != after.tm_gmtoff || before.tm_isdst != after.tm_isdst)
		return false;
	*time = as_utc - before.tm_gmtoff;
	if (!localtime_r(time, &found) || !has_same_time(&found, &wanted) ||
	    (unsigned int)fields->tm_sec >= 60 ||
	    (fields->tm_isdst >= 0 && !fields->tm_isdst != !found.tm_isdst))
		return false;
	*fields = found;
	return true;
}

time_t zone_mktime(struct tm *fields)
{
	const int saved_errno = errno;
	time_t time;

	if (zone_is_loaded() && make_plain_time(fields, &time)) {
		STORE(last_made, time);
		__atomic_store_n(&libc_lags, true, __ATOMIC_RELEASE);
		return time;
	}
	catch_up();
	errno = saved_errno;
	return NEXT(mktime)(fields);
}
