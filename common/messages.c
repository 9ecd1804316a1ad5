// SPDX-License-Identifier: MIT
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "command.h"

char *make_printable(char *text)
{
	for (char *next = text; *next;) {
		wchar_t character;
		int length;

		/* JSON is UTF-8 whatever the user's locale is. */
		if (*next & 0x80 && MB_CUR_MAX == 1)
			setlocale(LC_CTYPE, "C.UTF-8");
		length = mbtowc(&character, next, MB_CUR_MAX);

		if (length > 0 && iswprint(character))
			next += length;
		else
			*next++ = '?';
	}
	return text;
}

__attribute__((format(printf, 1, 0))) static void complain(const char *format, va_list arguments,
							   const char *end)
{
	char line[1024];

	/* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): the callers start it */
	vsnprintf(line, sizeof(line), format, arguments);
	fprintf(stderr, "bysyscall: %s%s\n", make_printable(line), end);
}

int fail(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	complain(format, arguments, "");
	va_end(arguments);
	return -1;
}

void usage_error(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	complain(format, arguments, "; see 'bysyscall --help'");
	va_end(arguments);
	exit(EXIT_USAGE);
}

void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		exit(-fail("out of memory"));
	return memory;
}

char *text_of(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		exit(-fail("out of memory"));
	va_end(arguments);
	return text;
}
