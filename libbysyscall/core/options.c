// SPDX-License-Identifier: MIT
#include "options.h"

#include "core/symbols/libc.h"
#include "names.h"

#define DEFAULT_MAP_LIMIT (4UL << 30)
#define LARGEST_SIZE (1UL << 60)

struct options options;

static const char *skip_separators(const char *text)
{
	while (*text && (*text == ',' || (unsigned char)*text <= ' '))
		text++;
	return text;
}

/* By hand, because each page of libc that a short-lived program would not touch costs it 1%. */
static bool value_is(const char *value, const char *lower_case_word)
{
	for (value = skip_separators(value); *lower_case_word; value++, lower_case_word++)
		if ((*value | ('a' - 'A')) != *lower_case_word)
			return false;
	return !*skip_separators(value);
}

static bool take_calls(const char *value)
{
	return value_is(value, "all") || !names_parse(library_group_names, value, &options.groups);
}

static bool take_enrol(const char *value)
{
	options.waits_until_hot = value_is(value, "hot");
	return options.waits_until_hot || value_is(value, "first") || value_is(value, "");
}

static bool take_log(const char *value)
{
	monitor.has_stats = value_is(value, "info");
	return monitor.has_stats || value_is(value, "off") || value_is(value, "none") ||
	       value_is(value, "0") || value_is(value, "");
}

static bool take_modes(const char *value)
{
	unsigned int modes;
	const bool is_right = !names_parse(mode_names, value, &modes);

	monitor.switches.lasting.modes = modes;
	return is_right;
}

static bool take_seccomp(const char *value)
{
	options.allow_seccomp = value_is(value, "allow");
	return options.allow_seccomp || value_is(value, "");
}

static bool is_digit(char letter)
{
	return letter >= '0' && letter <= '9';
}

/* Such as "512M", "2 GiB" or "1.5g". What cannot be read allows nothing. */
static bool take_map_limit(const char *value)
{
	static const char units[] = "kmgt";
	double size = 0, place = 1;

	options.map_limit = 0;
	value = skip_separators(value);
	if (!is_digit(value[*value == '.']))
		return false;
	for (; is_digit(*value); value++)
		size = size * 10 + (*value - '0');
	for (value += *value == '.'; is_digit(*value); value++)
		size += (*value - '0') * (place /= 10);
	value = skip_separators(value);
	for (int i = 0; units[i]; i++) {
		if ((*value | ('a' - 'A')) != units[i])
			continue;
		size *= (double)(1024UL << 10 * i);
		value++;
		break;
	}
	if (size >= LARGEST_SIZE || !(value_is(value, "") || value_is(value, "b") ||
				      value_is(value, "i") || value_is(value, "ib")))
		return false;
	options.map_limit = (size_t)size;
	return true;
}

#define READ_VARIABLE(name, take, kind, message)    \
	value = libc_secure_getenv(VARIABLE(name)); \
	if (value && *value && !take(value))        \
		monitor.mistakes[kind] = message;

void options_read(void)
{
	const char *value;

	options.groups = ALL_GROUPS | GROUP_RANDOM;
	options.map_limit = DEFAULT_MAP_LIMIT;
	FOR_EACH_VARIABLE(READ_VARIABLE)
	options.waits_until_hot &= !monitor.has_stats;
}
