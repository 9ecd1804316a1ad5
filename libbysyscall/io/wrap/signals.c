// SPDX-License-Identifier: MIT
/* The modes may be handling signals before the program does, and it must not see that. */
#include <signal.h>

#include "io/events.h"

/* A vfork child has actions of its own, but not a table of its own. */
static int wrap_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	if (is_fault(number))
		return fault_sigaction(number, action, old);
	return signal_set_action(number, action, old,
				 mode_is_ready(SOCKET_MODES) && sockets_are_tracked());
}
WRAP(sigaction, wrap_sigaction);
WRAP(__sigaction, wrap_sigaction);

static sighandler_t set_handler(int number, sighandler_t handler, int flags,
				__typeof__(signal) *libc)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags }, old;

	if (handler == SIG_ERR || !(is_fault(number) || signal_is_wrappable(number))) {
		signal_unwrap(number);
		return libc(number, handler);
	}
	if (!(flags & SA_NODEFER))
		*(uint64_t *)&action.sa_mask = SIGNAL_BIT(number);
	return wrap_sigaction(number, &action, &old) ? SIG_ERR : old.sa_handler;
}

#define DEFINE_SIGNAL(name, flags)                                                     \
	static sighandler_t wrap_##name(int number, sighandler_t handler)              \
	{                                                                              \
		return set_handler(number, handler, (int)(flags), NEXT_ADDRESS(name)); \
	}                                                                              \
	WRAP(name, wrap_##name);

DEFINE_SIGNAL(signal, SA_RESTART)
DEFINE_SIGNAL(bsd_signal, SA_RESTART)
DEFINE_SIGNAL(ssignal, SA_RESTART)
DEFINE_SIGNAL(sysv_signal, SA_RESETHAND | SA_NODEFER)
DEFINE_SIGNAL(__sysv_signal, SA_RESETHAND | SA_NODEFER)
