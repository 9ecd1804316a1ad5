// SPDX-License-Identifier: MIT
/* The program's signal handlers start in signal_entry, so that they never see the runtime. */
#include "signals.h"

#define SIGNALS 65
#define FIRST_PROGRAMS_QUEUED 34 /* libc has those before */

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

	frame->number = 0;
	frame->resume = choose_handler(&arrival);
	/* Signals are blocked then, and must stay so until sigreturn has left the runtime. */
	if (frame->resume == signal_ignore)
		frame->blocked &= signal == SIGSYS ? 0 : SIGNAL_BIT(SIGSYS);
}

/* The kernel must never see the handler itself, or a signal might find it there. */
static void install_wrapped(struct frame *frame)
{
	struct bysyscall_call *call = &frame->call;
	struct kernel_action action = *(const struct kernel_action *)call->args[1];
	struct kernel_action *old = (void *)call->args[2];
	const int signal = (int)call->args[0];
	const void *previous = actions[signal].handler;

	if (is_function(action.handler) && action.handler != signal_entry && context_is_ours()) {
		STORE(actions[signal].handler, action.handler);
		STORE(actions[signal].flags, action.flags);
		action.handler = signal_entry;
		/* Go handles every signal, and keeps no order. */
		if (signal >= FIRST_PROGRAMS_QUEUED && (action.flags & SA_SIGINFO) && !is_go)
			STORE(has_queued_signals, true);
	} else if (plan.strict) {
		action.mask &= ~SIGNAL_BIT(SIGSYS); /* signal_entry will not be there to do it */
	}
	call->result = set_action(signal, &action, old);
	if (!call->result && old && old->handler == signal_entry)
		old->handler = previous;
}

/* The kernel reads the action before it refuses to change SIGKILL, and so checks the pointer. */
static bool installs_handler(const struct bysyscall_call *call)
{
	const struct kernel_action *action = (const void *)call->args[1];

	return action && (unsigned int)call->args[0] < SIGNALS &&
	       call->args[3] == sizeof(uint64_t) && set_action(SIGKILL, action, NULL) == -EINVAL &&
	       is_function(action->handler);
}

static enum action serve_sigaction(struct frame *frame)
{
	struct bysyscall_call *call = &frame->call;
	struct kernel_action *old = (void *)call->args[2];
	const int signal = (int)call->args[0];

	if (plan.strict && signal == SIGSYS) {
		context_run(&runtime_context, sigsys_action, frame);
	} else if ((plan.strict || !LOAD(is_sandboxed)) && installs_handler(call)) {
		context_run(&runtime_context, install_wrapped, frame);
	} else {
		call->result = make_call(call);
		if (!call->result && old && old->handler == signal_entry)
			old->handler = LOAD(actions[signal].handler);
	}
	return ACTION_ANSWER;
}

void signals_start(void)
{
	subscriptions[SYS_rt_sigaction].service = serve_sigaction;
	actions[SIGSYS].flags = SA_SIGINFO; /* as the trap of --strict has */
}
