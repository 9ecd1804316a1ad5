// SPDX-License-Identifier: MIT
/* Under --strict, SIGSYS is both our trap and whatever the program has made of it. */
#include "signals.h"

#define USER_DISPATCH_CODE 2
#define SA_EXPOSE_TAGBITS 0x800
#define KNOWN_FLAGS                                                                        \
	(SA_NOCLDSTOP | SA_NOCLDWAIT | SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER | \
	 (unsigned int)SA_RESETHAND | SA_EXPOSE_TAGBITS | SA_RESTORER)

/* What the program believes of SIGSYS. */
static struct kernel_action programs;
static bool is_started, spares_stacks;

/* The alternate stack is the program's, and may be too small or unmapped. */
static void install_trap(bool is_on_alternate_stack)
{
	struct kernel_action trap = { signal_entry, SA_SIGINFO | SA_RESTORER, raw_sigreturn,
				      ~0ULL };

	trap.flags |= is_function(programs.handler) ? programs.flags & SA_RESTART : SA_RESTART;
	trap.flags |= is_on_alternate_stack || spares_stacks ? SA_ONSTACK : 0;
	set_action(SIGSYS, &trap, NULL);
}

void strict_spare_stacks(void)
{
	spares_stacks = true;
	if (is_started)
		install_trap(false);
}

/* No new task inherits this. */
void strict_arm(struct frame *frame)
{
	install_trap(false);
	unblock_on_leaving(frame, SIGNAL_BIT(SIGSYS));
	strict_switch(true);
}

void strict_start(void)
{
	struct frame frame = { .blocked = 0 };

	set_action(SIGSYS, NULL, &programs);
	if (plan.ignores_sigsys)
		programs.handler = SIG_IGN;
	plan.ignores_sigsys = programs.handler == (void *)SIG_IGN;
	is_started = true;
	strict_arm(&frame);
	signals_unblock(frame.blocked);
}

static bool is_on_wrong_stack(const struct arrival *arrival)
{
	const stack_t *stack = &arrival->context->uc_stack;

	return (programs.flags & SA_ONSTACK) && stack->ss_size &&
	       (uintptr_t)arrival->context - (uintptr_t)stack->ss_sp >= stack->ss_size;
}

/* Does for a SIGSYS that is no trap what the kernel would have done. */
static const void *deliver(const struct arrival *arrival)
{
	const struct kernel_action action = programs;

	if (action.handler == (void *)SIG_IGN)
		return signal_ignore;
	if (action.handler == (void *)SIG_DFL || is_on_wrong_stack(arrival)) {
		if (action.handler == (void *)SIG_DFL)
			set_action(SIGSYS, &action, NULL);
		else
			install_trap(true);
		send_again(arrival);
		return signal_ignore;
	}
	if (action.flags & SA_RESETHAND)
		programs.handler = SIG_DFL;
	install_trap(false);
	hide_runtime(arrival);
	unblock_on_leaving(arrival->frame,
			   ~(*interrupted_mask(arrival) | action.mask) | SIGNAL_BIT(SIGSYS));
	return action.handler;
}

const void *sigsys_arrived(const struct arrival *arrival)
{
	if (arrival->info->si_code != USER_DISPATCH_CODE)
		return deliver(arrival);
	strict_enter(arrival->context);
	return signal_ignore;
}

static void remember_action(struct kernel_action action)
{
	action.flags &= KNOWN_FLAGS;
	action.mask &= ~(SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP));
	programs = action;
	plan.ignores_sigsys = action.handler == (void *)SIG_IGN;
	install_trap(false);
}

/* rt_sigaction(SIGSYS). The kernel checks each pointer for us, in calls that change nothing. */
void sigsys_action(struct frame *frame)
{
	struct bysyscall_call *call = &frame->call;
	const struct kernel_action *action = (const void *)call->args[1], before = programs;
	struct kernel_action *old = (void *)call->args[2];

	call->result = call->args[3] != sizeof(uint64_t) ? -EINVAL : 0;
	if (!call->result && action && set_action(SIGKILL, action, NULL) == -EFAULT)
		call->result = -EFAULT;
	if (call->result)
		return;
	if (action && context_is_ours())
		remember_action(*action);
	if (old)
		call->result = set_action(SIGSYS, NULL, old);
	if (old && !call->result)
		*old = before;
}
