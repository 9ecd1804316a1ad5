// SPDX-License-Identifier: MIT
/* The functions that make libc look at /etc/localtime, for the paths mode. */
#include <locale.h>
#include <string.h>

#include "io/paths/paths.h"

#define LONGEST_FORMAT 256
#define LONGEST_NUMBER 20

static struct tm *wrap_localtime(const time_t *time)
{
	return mode_is_on(MODE_PATHS) ? zone_localtime(time) : NEXT(localtime)(time);
}
WRAP(localtime, wrap_localtime);

static char *wrap_ctime(const time_t *time)
{
	return mode_is_on(MODE_PATHS) ? asctime(zone_localtime(time)) : NEXT(ctime)(time);
}
WRAP(ctime, wrap_ctime);

static time_t wrap_mktime(struct tm *fields)
{
	return mode_is_on(MODE_PATHS) ? zone_mktime(fields) : NEXT(mktime)(fields);
}
WRAP(mktime, wrap_mktime);
WRAP(timelocal, wrap_mktime);

static void wrap_tzset(void)
{
	if (mode_is_on(MODE_PATHS))
		zone_tzset();
	else
		NEXT(tzset)();
}
WRAP(tzset, wrap_tzset);

/* What strftime() is given in place of the program's format and fields. */
struct rewritten {
	char format[LONGEST_FORMAT];
	struct tm fields;
};

/* Returns the letter itself, which may follow flags and a width. */
static const char *find_conversion(const char *format, char letter)
{
	while ((format = strchr(format, '%'))) {
		format += 1 + strspn(format + 1, "_-^#0123456789EO");
		if (*format == letter)
			return format;
		format += !!*format;
	}
	return NULL;
}

/* %s calls libc's own mktime(). With flags or a width, it is left to do so. */
static const char *spell_out_seconds(const char *format, struct rewritten *into)
{
	const char *at = find_conversion(format, 's');
	char digits[LONGEST_NUMBER], *first = digits + sizeof(digits), *end;
	struct tm copy = into->fields;
	time_t time;

	if (!at || *--at != '%' || strlen(format) + LONGEST_NUMBER >= LONGEST_FORMAT)
		return format;
	time = zone_mktime(&copy);
	if (time <= 0)
		return format;
	for (; time; time /= 10)
		*--first = (char)('0' + time % 10);
	end = (char *)memcpy(into->format, format, at - format) + (at - format);
	memcpy(end, first, digits + sizeof(digits) - first);
	memcpy(end + (digits + sizeof(digits) - first), at + 2, strlen(at + 2) + 1);
	return into->format;
}

/* Most conversions need no zone. Those that do may be hidden in the locale's %c. */
static void rewrite(const char **format, const struct tm **fields, struct rewritten *into)
{
	if (!mode_is_on(MODE_PATHS) || !*fields)
		return;
	into->fields = **fields;
	if (find_conversion(*format, 'Z') && !into->fields.tm_zone && into->fields.tm_isdst >= 0 &&
	    into->fields.tm_isdst <= 1 && zone_is_loaded()) {
		into->fields.tm_zone = tzname[into->fields.tm_isdst];
		*fields = &into->fields;
	}
	*format = spell_out_seconds(*format, into);
	zone_hand_over(find_conversion(*format, 's'));
}

static size_t wrap_strftime(char *text, size_t size, const char *format, const struct tm *fields)
{
	struct rewritten rewritten;

	rewrite(&format, &fields, &rewritten);
	return NEXT(strftime)(text, size, format, fields);
}
WRAP(strftime, wrap_strftime);

static size_t wrap_strftime_l(char *text, size_t size, const char *format, const struct tm *fields,
			      locale_t locale)
{
	struct rewritten rewritten;

	rewrite(&format, &fields, &rewritten);
	return NEXT(strftime_l)(text, size, format, fields, locale);
}
WRAP(strftime_l, wrap_strftime_l);
WRAP(__strftime_l, wrap_strftime_l);
