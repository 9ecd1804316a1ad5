// SPDX-License-Identifier: MIT
/* The program's signal handlers start in signal_entry, so that they never see the runtime. */
#include "signals.h"

#define SIGNALS 65

/* A vfork child must not change these for its parent. */
static struct {
	const void *handler;
	unsigned long flags;
} actions[SIGNALS];

static const void *choose_handler(const struct arrival *arrival)
{
	if (plan.strict) {
		/* A trap while SIGSYS is blocked would be fatal. */
		*interrupted_mask(arrival) &= ~SIGNAL_BIT(SIGSYS);
		if (arrival->signal == SIGSYS)
			return sigsys_arrived(arrival);
		unblock_on_leaving(arrival->frame, SIGNAL_BIT(SIGSYS));
	}
	return hide_runtime(arrival) ? LOAD(actions[arrival->signal].handler) : signal_ignore;
}

void signal_arrived(struct frame *frame)
{
	const int signal = (int)frame->args[0];
	const struct arrival arrival = { signal, (siginfo_t *)frame->args[1],
					 (ucontext_t *)frame->args[2], frame,
					 LOAD(actions[signal].flags) };

	frame->rax = 0;
	frame->resume = choose_handler(&arrival);
	/* Signals are blocked then, and must stay so until sigreturn has left the runtime. */
	if (frame->resume == signal_ignore)
		frame->blocked &= signal == SIGSYS ? 0 : SIGNAL_BIT(SIGSYS);
}

static void wrap_handler(struct frame *frame)
{
	const int signal = (int)frame->call.args[0];
	struct kernel_action installed = { 0 };

	if (set_action(signal, NULL, &installed) || !is_function(installed.handler) ||
	    installed.handler == signal_entry || !context_is_ours())
		return;
	STORE(actions[signal].handler, installed.handler);
	STORE(actions[signal].flags, installed.flags);
	installed.handler = signal_entry;
	set_action(signal, &installed, NULL);
}

/* The kernel goes first, and so checks the arguments for us. */
static enum action serve_sigaction(struct frame *frame)
{
	struct bysyscall_call *call = &frame->call;
	const struct kernel_action *action = (const void *)call->args[1];
	struct kernel_action *old = (void *)call->args[2];
	const int signal = (int)call->args[0];

	if (plan.strict && signal == SIGSYS) {
		context_run(&runtime_context, sigsys_action, frame);
		return ACTION_ANSWER;
	}
	call->result = make_call(call);
	if (!call->result && old && old->handler == signal_entry)
		old->handler = LOAD(actions[signal].handler);
	/* The action is set even if the old one cannot be stored. Storing may have overwritten it.
	 */
	if (action && (old || (!call->result && is_function(action->handler))) &&
	    (plan.strict || !LOAD(is_sandboxed)))
		context_run(&runtime_context, wrap_handler, frame);
	return ACTION_ANSWER;
}

void signals_start(void)
{
	subscriptions[SYS_rt_sigaction].service = serve_sigaction;
	actions[SIGSYS].flags = SA_SIGINFO; /* as the trap of --strict has */
}
