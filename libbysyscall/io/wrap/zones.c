// SPDX-License-Identifier: MIT
/* The functions that make libc look at /etc/localtime, for the paths mode. */
#include <locale.h>
#include <string.h>

#include "io/paths/paths.h"

#define LONGEST_FORMAT 256
#define LONGEST_NUMBER 20

static struct tm *wrap_localtime(const time_t *time)
{
	return zone_is_followed() ? zone_localtime(time) : NEXT(localtime)(time);
}
WRAP(localtime, wrap_localtime);

static char *wrap_ctime(const time_t *time)
{
	return zone_is_followed() ? asctime(zone_localtime(time)) : NEXT(ctime)(time);
}
WRAP(ctime, wrap_ctime);

static time_t wrap_mktime(struct tm *fields)
{
	return zone_is_followed() ? zone_mktime(fields) : NEXT(mktime)(fields);
}
WRAP(mktime, wrap_mktime);
WRAP(timelocal, wrap_mktime);

static void wrap_tzset(void)
{
	if (zone_is_followed())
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

static bool is_first_conversion(const char *format, const char *at)
{
	while ((format = strchr(format, '%')) < at && format[1] == '%')
		format += 2;
	return format == at;
}

/*
 * %s calls libc's own mktime(), which sets tzname. So it must keep its place among the conversions
 * that read that, which may be hidden in the locale's %c. With flags or a width it is left alone.
 */
static const char *spell_out_seconds(const char *format, bool reads_names, struct rewritten *into)
{
	const char *at = find_conversion(format, 's');
	char digits[LONGEST_NUMBER], *first = digits + sizeof(digits), *end;
	struct tm copy = into->fields;
	time_t time;

	if (!at || *--at != '%' || strlen(format) + LONGEST_NUMBER >= LONGEST_FORMAT ||
	    (reads_names && !is_first_conversion(format, at)))
		return format;
	time = zone_mktime(&copy);
	if (time == -1)
		return format;
	for (time_t rest = time; rest || first == digits + sizeof(digits); rest /= 10)
		*--first = (char)('0' + (time < 0 ? -rest : rest) % 10);
	if (time < 0)
		*--first = '-';
	end = (char *)memcpy(into->format, format, at - format) + (at - format);
	memcpy(end, first, digits + sizeof(digits) - first);
	memcpy(end + (digits + sizeof(digits) - first), at + 2, strlen(at + 2) + 1);
	return into->format;
}

/* Most conversions need no zone. */
static void rewrite(const char **format, const struct tm **fields, struct rewritten *into)
{
	const struct tm *given = *fields;
	bool reads_names, makes_time;

	if (!zone_is_followed() || !given)
		return;
	into->fields = *given;
	/* A program that does not ask for the name may have left any pointer in its place. */
	reads_names = given->tm_isdst >= 0 &&
		      (!given->tm_zone || (find_conversion(*format, 'Z') && !*given->tm_zone));
	*format = spell_out_seconds(*format, reads_names, into);
	makes_time = find_conversion(*format, 's');
	if (reads_names && !makes_time && given->tm_isdst <= 1 && find_conversion(*format, 'Z') &&
	    zone_is_loaded()) {
		into->fields.tm_zone = tzname[given->tm_isdst];
		*fields = &into->fields;
	}
	zone_hand_over(makes_time);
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
