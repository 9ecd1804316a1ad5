// SPDX-License-Identifier: MIT
/*
 * Without TZ, glibc's localtime(), mktime() and tzset() stat /etc/localtime at every call, to see
 * whether it has changed. While we know that it has not, localtime_r() gives the same results.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>

#include "paths.h"

/* No zone has moved its clocks by more than a day, or twice within one. */
#define DAY 86400

/* It grows whenever libc may have loaded a zone that TZ names. */
static int spell;

/* Where libc's localtime() and gmtime() put their result. */
static struct tm *shared_result;

/*
 * libc's mktime() settles an ambiguous time by the offset from UTC of the last one that it made. So
 * we make only times that would leave that as it is.
 */
#define UNKNOWN_OFFSET LONG_MIN
static long libcs_offset = UNKNOWN_OFFSET;

/* libc reads environ itself. A program may have its own getenv(), as bash does. */
static bool has_variable(void)
{
	return secure_getenv("TZ");
}

bool zone_is_followed(void)
{
	static bool was_wanted;

	if (!LOAD(was_wanted) && mode_must_look(MODE_PATHS))
		STORE(was_wanted, true);
	return LOAD(was_wanted) && mode_is_ready(MODE_PATHS);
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

void zone_hand_over(bool may_make_time)
{
	if (has_variable())
		STORE(spell, LOAD(spell) + 1);
	if (may_make_time)
		STORE(libcs_offset, UNKNOWN_OFFSET);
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

static NOINLINE void check_time(struct tm wanted, const struct tm *made, time_t time)
{
	struct tm libcs = wanted;

	check_begin();
	for (unsigned int tries = 0;
	     (NEXT(mktime)(&libcs) != time || !has_same_time(&libcs, made) ||
	      libcs.tm_isdst != made->tm_isdst) &&
	     zone_is_loaded();
	     tries++, libcs = wanted)
		check_mismatch(tries, "mktime");
	check_end();
}

time_t zone_mktime(struct tm *fields)
{
	const int saved_errno = errno;
	struct tm plain = *fields;
	time_t time = 0, libcs;
	const bool is_plain = zone_is_loaded() && make_plain_time(&plain, &time);

	errno = saved_errno;
	if (is_plain && plain.tm_gmtoff == LOAD(libcs_offset)) {
		if (CHECKED)
			check_time(*fields, &plain, time);
		*fields = plain;
		return time;
	}
	libcs = NEXT(mktime)(fields);
	STORE(libcs_offset, is_plain && libcs == time ? plain.tm_gmtoff : UNKNOWN_OFFSET);
	return libcs;
}
