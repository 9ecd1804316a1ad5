// SPDX-License-Identifier: MIT
/* A call goes to the hook, then to the runtime's own service, then to the kernel. */
#include "runtime.h"

/* Number of the entry that nobody can subscribe to. */
#define NO_SUCH_NUMBER (BYSYSCALL_NUMBERS - 1)

struct subscription subscriptions[BYSYSCALL_NUMBERS];
bysyscall_before *quick_hooks[QUICK_NUMBERS];
uint16_t quick_ids[QUICK_NUMBERS];

/* The kernel looks at the low half only. */
static ALWAYS_INLINE unsigned int index_of(long number)
{
	return (unsigned int)number < NO_SUCH_NUMBER ? (unsigned int)number : NO_SUCH_NUMBER;
}

bool is_wanted(long number)
{
	const struct subscription *wanted = &subscriptions[index_of(number)];

	/* Unwinders recognise a signal frame by that call's very bytes. */
	if (number == SYS_rt_sigreturn)
		return false;
	/* Under --strict, a site that is left costs a signal each time. */
	return plan.strict || wanted->before || wanted->after || wanted->service;
}

static ALWAYS_INLINE void answer(struct frame *frame)
{
	frame->rax = frame->call.result;
	frame->resume = frame->site + SYSCALL_SIZE;
}

static inline void run_before(struct frame *frame)
{
	if (subscriptions[index_of(frame->rax)].before(&frame->call) == BYSYSCALL_ANSWER)
		answer(frame);
}

static void run_after(struct frame *frame)
{
	subscriptions[index_of(frame->rax)].after(&frame->call);
}

static ALWAYS_INLINE void report_and_answer(struct frame *frame)
{
	const struct subscription *asked = &subscriptions[index_of(frame->rax)];

	if (!likely(!asked->after)) {
		if (asked->after_needs_context)
			context_run(frame, run_after);
		else
			asked->after(&frame->call);
	}
	answer(frame);
}

static ALWAYS_INLINE bool is_changed(const struct frame *frame)
{
	const long *now = frame->call.args, *was = frame->args;

	return (frame->call.number ^ frame->rax) | (now[0] ^ was[0]) | (now[1] ^ was[1]) |
	       (now[2] ^ was[2]) | (now[3] ^ was[3]) | (now[4] ^ was[4]) | (now[5] ^ was[5]);
}

static NOINLINE void jump(struct frame *frame)
{
	frame->rax = frame->call.number;
	for (int i = 0; i < 6; i++)
		frame->args[i] = frame->call.args[i];
	frame->resume = plan.strict ? strict_gate(frame->rax, frame->site) : frame->site;
}

/* After the hook has passed the call, perhaps as another. */
void dispatch_passed(struct frame *frame)
{
	const struct subscription *asked = &subscriptions[index_of(frame->rax)];
	service *own = subscriptions[index_of(frame->call.number)].service;
	enum action action = own ? own(frame) : ACTION_PASS;

	if (action == ACTION_ANSWER)
		report_and_answer(frame);
	else if (action == ACTION_JUMP)
		jump(frame);
	else if (action == ACTION_PERFORM || asked->after || plan.strict || is_changed(frame))
		frame->resume = NULL;
	else
		frame->resume = frame->site; /* so restarts and unwinding work as they always did */
}

void dispatch(struct frame *frame)
{
	const struct subscription *asked = &subscriptions[index_of(frame->rax)];

	frame->resume = NULL;
	if (asked->before_needs_context)
		context_run(frame, run_before);
	else if (asked->before)
		run_before(frame);
	if (!frame->resume)
		dispatch_passed(frame);
}

/* Lets entry.S deal with the simplest subscriptions by itself. */
void dispatch_start(void)
{
	for (int number = 0; number < QUICK_NUMBERS; number++) {
		const struct subscription *asked = &subscriptions[number];

		if (asked->before || asked->after)
			quick_ids[number] = 0;
		if (!asked->before_needs_context && !asked->after && !asked->service &&
		    !plan.strict)
			quick_hooks[number] = asked->before;
	}
}

/* After entry.S has made the call. */
void finish(struct frame *frame)
{
	int number = (int)frame->call.number;

	if (number == SYS_execve || number == SYS_execveat)
		exec_failed(frame);
	else if (number == SYS_rt_sigprocmask && plan.strict)
		strict_unblock();
	report_and_answer(frame);
}
