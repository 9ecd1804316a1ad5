// SPDX-License-Identifier: MIT
/* A call goes to the hook, then to the runtime's own service, then to the kernel. */
#include "runtime.h"
#include "signals.h"

struct subscription subscriptions[BYSYSCALL_NUMBERS + 1];
bool follows_tasks, has_queued_signals;

/* The kernel looks at the low half only. */
static ALWAYS_INLINE const struct subscription *subscription_of(long number)
{
	return &subscriptions[(unsigned int)number < BYSYSCALL_NUMBERS ? (unsigned int)number
								       : BYSYSCALL_NUMBERS];
}

bool is_hooked(long number)
{
	return subscription_of(number)->before || subscription_of(number)->after;
}

bool is_wanted(long number)
{
	/* Unwinders recognise a signal frame by that call's very bytes. */
	if (number == SYS_rt_sigreturn)
		return false;
	/* Under --strict, a site that is left costs a signal each time. */
	return plan.strict || is_hooked(number) || subscription_of(number)->service;
}

static ALWAYS_INLINE void answer(struct frame *frame)
{
	frame_set_result(frame, frame->call.result);
	frame->resume = frame->site + SYSCALL_SIZE;
}

static ALWAYS_INLINE void settle(struct frame *frame, bool has_result)
{
	if (!likely(!LOAD(owned_count)) && LOAD(context_frame) == frame)
		descriptors_settle(frame, has_result);
}

static inline void run_before(struct frame *frame)
{
	const bool is_answered =
		subscription_of(frame->number)->before(&frame->call) == BYSYSCALL_ANSWER;

	settle(frame, is_answered);
	if (is_answered)
		answer(frame);
}

static inline void run_after(struct frame *frame)
{
	subscription_of(frame->number)->after(&frame->call);
	settle(frame, true);
}

/* To defer a signal takes syscalls, which a new filter might not allow, and reorders its queue. */
static ALWAYS_INLINE void call_hook(enum pace pace, void (*run)(struct frame *),
				    struct frame *frame)
{
	if (pace == PACE_FAST) {
		run(frame);
	} else if (pace == PACE_LAZY && !LOAD(is_sandboxed) && !LOAD(has_queued_signals)) {
		context_begin_lazily(frame);
		run(frame);
		context_end_lazily(frame);
	} else {
		context_run(&hook_context, run, frame);
	}
}

static ALWAYS_INLINE void report_and_answer(struct frame *frame, const struct subscription *asked)
{
	if (!likely(!asked->after))
		call_hook(asked->after_pace, run_after, frame);
	answer(frame);
}

static NOINLINE void jump(struct frame *frame)
{
	frame->number = frame->call.number;
	for (int i = 0; i < 6; i++)
		frame->args[i] = frame->call.args[i];
	frame->resume = follows_tasks ? trampoline_for(frame->number, frame->site) : frame->site;
}

static ALWAYS_INLINE void serve(struct frame *frame, const struct subscription *asked, service *own)
{
	enum action action = own ? own(frame) : ACTION_PASS;

	if (likely(action == ACTION_ANSWER))
		report_and_answer(frame, asked);
	else if (action == ACTION_JUMP)
		jump(frame);
	else if (action == ACTION_PERFORM || asked->after || plan.strict || is_changed(frame))
		frame->resume = NULL;
	else
		frame->resume = frame->site; /* so restarts and unwinding work as they always did */
}

/* After the hook has passed the call, perhaps as another. */
NOINLINE void dispatch_passed(struct frame *frame)
{
	serve(frame, subscription_of(frame->number), subscription_of(frame->call.number)->service);
}

void dispatch(struct frame *frame, uintptr_t token)
{
	const struct subscription *asked = subscription_of(frame->number);

	if (likely(!asked->before) || token == PASSED_TOKEN(frame->site))
		return serve(frame, asked, asked->service);
	frame->resume = NULL;
	call_hook(asked->before_pace, run_before, frame);
	if (!frame->resume)
		dispatch_passed(frame);
}

/* Lets entry.S deal with the simplest subscriptions by itself. */
void dispatch_start(void)
{
	for (int number = 0; number < QUICK_NUMBERS && *plan.hook && !plan.strict; number++) {
		const struct subscription *asked = &subscriptions[number];

		if (asked->before_pace == PACE_FAST && !asked->after && !asked->service)
			quick_hooks[number] = asked->before;
	}
}

/* After entry.S has made the call. */
void finish(struct frame *frame)
{
	if (is_exec(frame->call.number))
		follow_cancel(frame->tracer);
	else if ((int)frame->call.number == SYS_rt_sigprocmask && plan.strict)
		unblock_on_leaving(frame, SIGNAL_BIT(SIGSYS));
	report_and_answer(frame, subscription_of(frame->number));
}
