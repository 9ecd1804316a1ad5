// SPDX-License-Identifier: MIT
#include "names.h"

#include <string.h>
#include <strings.h>

#define NAME_AT_BIT(name, bit, help) [__builtin_ctz(bit)] = #name,

const char *const group_names[] = { FOR_EACH_GROUP(NAME_AT_BIT) NULL };
const char *const library_group_names[] = { FOR_EACH_LIBRARY_GROUP(NAME_AT_BIT) NULL };
const char *const mode_names[] = { FOR_EACH_MODE(NAME_AT_BIT) NULL };

static unsigned int bit_named(const char *const *names, const char *word, size_t length)
{
	for (int bit = 0; names[bit]; bit++)
		if (!strncasecmp(word, names[bit], length) && !names[bit][length])
			return 1U << bit;
	return 0;
}

const char *names_parse(const char *const *names, const char *list, unsigned int *mask)
{
	const char *unknown = NULL;

	*mask = 0;
	while (*(list += strspn(list, NAME_SEPARATORS))) {
		size_t length = strcspn(list, NAME_SEPARATORS);
		unsigned int bit = bit_named(names, list, length);

		if (!bit && !unknown)
			unknown = list;
		*mask |= bit;
		list += length;
	}
	return unknown;
}
