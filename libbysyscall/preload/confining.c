// SPDX-License-Identifier: MIT
/* chroot(), setuid() and their kind. The I/O library has wrappers of its own, which do this too. */
#include "core/confinement.h"
#include "core/next.h"

#define WRAP_CONFINING(name, group, kind)                                      \
	static long wrap_##name(long a, long b, long c)                        \
	{                                                                      \
		before_confinement(kind, a);                                   \
		return next(CALL_##name)(a, b, c, 0, 0, 0, 0);                 \
	}                                                                      \
	EXPORT extern __typeof__(wrap_##name) interposed_##name __asm__(#name) \
		__attribute__((weak, alias("wrap_" #name)));

FOR_EACH_CONFINING(WRAP_CONFINING)
