// SPDX-License-Identifier: MIT
#include "names.h"

#include <stdbool.h>
#include <stddef.h>

#define NAME_AT_BIT(name, bit, help) [__builtin_ctz(bit)] = #name,

const char *const group_names[] = { FOR_EACH_GROUP(NAME_AT_BIT) NULL };
const char *const library_group_names[] = { FOR_EACH_LIBRARY_GROUP(NAME_AT_BIT) NULL };
const char *const mode_names[] = { FOR_EACH_MODE(NAME_AT_BIT) NULL };

/* By hand, since the library's constructor may call nothing that could be interposed. */
static bool ends_word(char letter)
{
	for (const char *separator = NAME_SEPARATORS; *separator; separator++)
		if (letter == *separator)
			return true;
	return !letter;
}

static unsigned int bit_named(const char *const *names, const char *word)
{
	for (int bit = 0; names[bit]; bit++) {
		size_t at = 0;

		while (names[bit][at] && (word[at] | ('a' - 'A')) == names[bit][at])
			at++;
		if (!names[bit][at] && ends_word(word[at]))
			return 1U << bit;
	}
	return 0;
}

const char *names_parse(const char *const *names, const char *list, unsigned int *mask)
{
	const char *unknown = NULL;

	*mask = 0;
	for (const char *word = list; *word; word++) {
		unsigned int bit;

		if (ends_word(*word) || (word > list && !ends_word(word[-1])))
			continue;
		bit = bit_named(names, word);
		if (!bit && !unknown)
			unknown = word;
		*mask |= bit;
	}
	return unknown;
}
