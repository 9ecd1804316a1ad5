// SPDX-License-Identifier: MIT
/* --strict: the kernel turns each syscall from outside the runtime into a SIGSYS. */
#include <sys/prctl.h>

#include "labels.h"

/* The trap overwrites %r11, so the token is in the half of %rax that the kernel ignores. */
#define PASSED_IN_RAX 0x70617373UL

void strict_switch(bool on)
{
	const struct range code = own_code();

	if (on)
		sys(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, code.start,
		    code.end - code.start, NULL);
	else
		sys(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF);
}

const void *trampoline_for(long number, const uint8_t *site)
{
	const uint8_t *wanted = site + SYSCALL_SIZE;

	if ((int)number == SYS_rt_sigreturn)
		return raw_sigreturn;
	for (int trampoline = 0; trampoline < TRAMPOLINES; trampoline++) {
		const uint8_t *seen = NULL;

		if (__atomic_compare_exchange_n(&clone_returns[trampoline], &seen, wanted, false,
						__ATOMIC_RELAXED, __ATOMIC_RELAXED) ||
		    seen == wanted)
			return clone_trampolines + trampoline * TRAMPOLINE_SIZE;
	}
	/* Out of trampolines: the thread runs on unfollowed. */
	if (plan.strict)
		strict_switch(false);
	return site;
}

void strict_restart(greg_t *registers, const uint8_t *site, bool is_passed)
{
	/* Unwinders know a signal frame only from the start of the code that returns from it. */
	if ((int)registers[REG_RAX] == SYS_rt_sigreturn &&
	    !memcmp(site - (raw_sigreturning - raw_sigreturn), raw_sigreturn,
		    raw_sigreturning - raw_sigreturn) &&
	    !is_passed)
		site -= raw_sigreturning - raw_sigreturn;
	registers[REG_RIP] = (greg_t)site;
	if (is_passed)
		registers[REG_RAX] = (greg_t)(PASSED_IN_RAX << 32 | (uint32_t)registers[REG_RAX]);
}

void strict_enter(ucontext_t *context)
{
	greg_t *registers = context->uc_mcontext.gregs;
	const uint8_t *site = (const uint8_t *)registers[REG_RIP] - SYSCALL_SIZE;

	if ((uint64_t)registers[REG_RAX] >> 32 == PASSED_IN_RAX) {
		registers[REG_RAX] = (int32_t)registers[REG_RAX];
		registers[REG_R11] = (greg_t)PASSED_TOKEN(site);
	}
	registers[REG_RCX] = (greg_t)site;
	registers[REG_RIP] = (greg_t)raw_entry;
}
