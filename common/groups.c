// SPDX-License-Identifier: MIT
#include "groups.h"

#include <string.h>
#include <strings.h>

const char *const group_names[] = { "pid", "creds", "cputime", "files", NULL };
const char *const mode_names[] = { "read", "coalesce", "batch", "udp", "packets", NULL };

static unsigned int bit_named(const char *const *names, const char *word, size_t length)
{
	for (int bit = 0; names[bit]; bit++)
		if (!strncasecmp(word, names[bit], length) && !names[bit][length])
			return 1U << bit;
	return 0;
}

const char *names_parse(const char *const *names, const char *list, unsigned int *groups)
{
	const char *unknown = NULL;

	*groups = 0;
	while (*(list += strspn(list, GROUP_SEPARATORS))) {
		size_t length = strcspn(list, GROUP_SEPARATORS);
		unsigned int group = bit_named(names, list, length);

		if (!group && !unknown)
			unknown = list;
		*groups |= group;
		list += length;
	}
	return unknown;
}
