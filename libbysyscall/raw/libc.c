// SPDX-License-Identifier: MIT
/* The little that the compiler and the core expect of a libc, and that imports.c lends to hooks. */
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

#ifdef __aarch64__
uintptr_t __stack_chk_guard;

/* For libgcc's atomics, whose constructor never runs. */
unsigned long __getauxval(unsigned long type);
unsigned long __getauxval(unsigned long type)
{
	(void)type;
	return 0;
}
#endif

typedef uint64_t __attribute__((may_alias, aligned(1))) word;

void *memcpy(void *to, const void *from, size_t size)
{
	size_t at = 0;

	for (; size - at >= sizeof(word); at += sizeof(word))
		*(word *)((char *)to + at) = *(const word *)((const char *)from + at);
	for (; at < size; at++)
		((char *)to)[at] = ((const char *)from)[at];
	return to;
}

void *memmove(void *to, const void *from, size_t size)
{
	if ((uintptr_t)to - (uintptr_t)from >= size)
		return memcpy(to, from, size);
	while (size--)
		((char *)to)[size] = ((const char *)from)[size];
	return to;
}

void *memset(void *to, int byte, size_t size)
{
	size_t at = 0;

	for (; size - at >= sizeof(word); at += sizeof(word))
		*(word *)((char *)to + at) = (uint8_t)byte * 0x0101010101010101UL;
	for (; at < size; at++)
		((char *)to)[at] = (char)byte;
	return to;
}

void *memchr(const void *start, int byte, size_t size)
{
	for (const uint8_t *at = start; size; at++, size--)
		if (*at == (uint8_t)byte)
			return (void *)at;
	return NULL;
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

size_t strnlen(const char *text, size_t most)
{
	size_t length = 0;

	while (length < most && text[length])
		length++;
	return length;
}

size_t strlen(const char *text)
{
	return strnlen(text, PTRDIFF_MAX);
}

int strncmp(const char *a, const char *b, size_t size)
{
	for (; size && (*a || *b); a++, b++, size--)
		if (*a != *b)
			return (uint8_t)*a - (uint8_t)*b;
	return 0;
}

int strcmp(const char *a, const char *b)
{
	return strncmp(a, b, PTRDIFF_MAX);
}

char *strcpy(char *to, const char *from)
{
	return memcpy(to, from, strlen(from) + 1);
}

char *strncpy(char *to, const char *from, size_t size)
{
	const size_t length = strnlen(from, size);

	memset(to + length, 0, size - length);
	return memcpy(to, from, length);
}

char *strchr(const char *text, int letter)
{
	while (*text && *text != (char)letter)
		text++;
	return *text == (char)letter ? (char *)text : NULL;
}

char *strrchr(const char *text, int letter)
{
	const char *last = NULL;

	do
		last = *text == (char)letter ? text : last;
	while (*text++);
	return (char *)last;
}

char *strstr(const char *text, const char *part)
{
	for (const size_t length = strlen(part); strncmp(text, part, length) != 0; text++)
		if (!*text)
			return NULL;
	return (char *)text;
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
