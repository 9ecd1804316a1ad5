// SPDX-License-Identifier: MIT
/* Stands in for libc behind each row of io/blocking.h, and answers with a sum of the arguments. */
#include <stdarg.h>

#include "io/blocking.h"

#define RECORDED_PAIRS 9

#define DEFINE_RECORDER(name)                                 \
	long recorder_##name(long first, ...) __asm__(#name); \
	long recorder_##name(long first, ...)                 \
	{                                                     \
		va_list rest;                                 \
                                                              \
		va_start(rest, first);                        \
		first = sum_up(first * sizeof(#name), rest);  \
		va_end(rest);                                 \
		return first;                                 \
	}

static long sum_up(unsigned long sum, va_list rest)
{
	for (int i = 0; i < RECORDED_PAIRS; i++) {
		sum = sum * 31 + va_arg(rest, int);
		sum = sum * 31 + (unsigned long)va_arg(rest, double);
	}
	return (long)sum;
}

FOR_EACH_BLOCKING(DEFINE_RECORDER)
