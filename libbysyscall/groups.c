// SPDX-License-Identifier: MIT
#include "groups.h"

#include <string.h>
#include <strings.h>

const char *const group_names[GROUP_COUNT] = { "pid", "creds", "cputime" };

static unsigned int group_named(const char *word, size_t length)
{
	for (int bit = 0; bit < GROUP_COUNT; bit++)
		if (!strncasecmp(word, group_names[bit], length) && !group_names[bit][length])
			return 1U << bit;
	return 0;
}

const char *groups_parse(const char *list, unsigned int *groups)
{
	const char *unknown = NULL;

	*groups = 0;
	while (*(list += strspn(list, GROUP_SEPARATORS))) {
		size_t length = strcspn(list, GROUP_SEPARATORS);
		unsigned int group = group_named(list, length);

		if (!group && !unknown)
			unknown = list;
		*groups |= group;
		list += length;
	}
	return unknown;
}
