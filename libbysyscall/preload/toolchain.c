// SPDX-License-Identifier: MIT
/* What a distribution's compiler calls behind our back, and musl lacks. None of it is exported. */
#include <stddef.h>

#include "core/symbols/libc.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the toolchain chose the names. */

/* For libgcc's outline atomics on arm64. */
unsigned long __getauxval(unsigned long type)
{
	return libc_getauxval(type);
}

/* For _FORTIFY_SOURCE. GCC would give these the visibility of its built-in declarations. */
__asm__(".hidden __memcpy_chk, __memset_chk");

void *__memcpy_chk(void *to, const void *from, size_t size, size_t room)
{
	if (size > room)
		__builtin_trap();
	return __builtin_memcpy(to, from, size);
}

void *__memset_chk(void *to, int byte, size_t size, size_t room)
{
	if (size > room)
		__builtin_trap();
	return __builtin_memset(to, byte, size);
}

/* NOLINTEND(bugprone-reserved-identifier) */
