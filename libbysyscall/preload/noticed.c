// SPDX-License-Identifier: MIT
/* Calls that we pass on, but must know of. The I/O library has wrappers of its own. */
#include "core/connect/connect.h"
#include "core/connect/thread.h"
#include "core/symbols/next.h"

#define WRAP_WEAKLY(name)                                                      \
	EXPORT extern __typeof__(wrap_##name) interposed_##name __asm__(#name) \
		__attribute__((weak, alias("wrap_" #name)))

static int wrap_unshare(int flags)
{
	if (has_tls())
		thread_unsharing(&self, flags);
	return (int)forward(BY_NAME, CALL_unshare, 0, flags, 0, 0);
}
WRAP_WEAKLY(unshare);

static int wrap_mlockall(int flags)
{
	return lock_memory(BY_NAME, flags);
}
WRAP_WEAKLY(mlockall);
