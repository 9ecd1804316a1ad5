// SPDX-License-Identifier: MIT
/* The little that the compiler and the core expect of a libc. */
#include <stdint.h>
#include <string.h>
#include <strings.h>

#include "core/symbols/next.h"

/* NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name) */
bool next_is_foreign[SYMBOL_COUNT];

/* The core makes its first syscalls as glibc's loader would. */
const char *gnu_get_libc_version(void)
{
	return "2.26";
}

_Noreturn void __stack_chk_fail(void)
{
	__builtin_trap();
}

void *memcpy(void *to, const void *from, size_t size)
{
	void *at = to;

	__asm__ volatile("rep movsb" : "+D"(at), "+S"(from), "+c"(size) : : "memory");
	return to;
}

void *memset(void *to, int byte, size_t size)
{
	void *at = to;

	__asm__ volatile("rep stosb" : "+D"(at), "+c"(size) : "a"(byte) : "memory");
	return to;
}

int memcmp(const void *first, const void *second, size_t size)
{
	for (const uint8_t *a = first, *b = second; size; a++, b++, size--)
		if (*a != *b)
			return *a - *b;
	return 0;
}

static size_t span(const char *text, const char *set, bool is_member)
{
	size_t length = 0;

	for (; text[length]; length++) {
		const char *match = set;

		while (*match && *match != text[length])
			match++;
		if (!*match == is_member)
			break;
	}
	return length;
}

size_t strspn(const char *text, const char *set)
{
	return span(text, set, true);
}

size_t strcspn(const char *text, const char *set)
{
	return span(text, set, false);
}

size_t strlen(const char *text)
{
	return span(text, "", false);
}

static int lower(uint8_t letter)
{
	return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

int strncasecmp(const char *a, const char *b, size_t size)
{
	for (; size && (*a || *b); a++, b++, size--)
		if (lower(*a) != lower(*b))
			return lower(*a) - lower(*b);
	return 0;
}

int strcasecmp(const char *a, const char *b)
{
	return strncasecmp(a, b, strlen(a) + 1);
}
/* NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name) */
