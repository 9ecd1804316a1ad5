// SPDX-License-Identifier: MIT
/* A trapped call would have no stub to leave by, so the command refuses --strict here. */
#include "raw/signals.h"

const void *trampoline_for(long number, const uint8_t *site)
{
	return (int)number == SYS_rt_sigreturn ? site : site + RESUME_AND_FOLLOW;
}

void strict_switch(bool on)
{
	(void)on;
	__builtin_trap();
}

void strict_enter(ucontext_t *context)
{
	(void)context;
	__builtin_trap();
}
