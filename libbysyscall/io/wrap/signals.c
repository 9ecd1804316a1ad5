// SPDX-License-Identifier: MIT
/* The read mode may be handling SIGBUS and SIGSEGV, and the program must not see that. */
#include <signal.h>

#include "io/file/file.h"
#include "io/io.h"

static int wrap_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	if (!is_fault(number))
		return NEXT(sigaction)(number, action, old);
	return fault_sigaction(number, action, old);
}
WRAP(sigaction, wrap_sigaction);

static sighandler_t wrap_signal(int number, sighandler_t handler)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_RESTART }, old;

	if (!is_fault(number) || handler == SIG_ERR)
		return NEXT(signal)(number, handler);
	return fault_sigaction(number, &action, &old) ? SIG_ERR : old.sa_handler;
}
WRAP(signal, wrap_signal);
