// SPDX-License-Identifier: MIT
/*
 * No unwinder can get through a stub or the runtime, and a libc cancels a thread only at addresses
 * that it knows. So before a handler runs, the context that it interrupted must be the program's.
 *
 * - On the way in, we go back to the lead, and start the call again after the handler.
 * - In the middle, we put the signal off: it is sent again, and unblocked on the way out.
 * - On the way out, we do to the context what entry.S was about to do.
 *
 * Where none of these is exact, the handler runs where it is.
 */
#include "signals.h"
#include "stubs.h"

/* The libcs' own. Their handlers seldom return. */
#define GLIBC_CANCEL 32
#define MUSL_CANCEL 33
#define FIRST_QUEUED 32

#define SYNCHRONOUS_SIGNALS                                                 \
	(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) |    \
	 SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

#define FLAGS_OF_LAHF 0xd5
#define FLAG_OVERFLOW 0x800

/* More than we use with signals unblocked, and less than the kernel puts between two frames. */
#define DEEPEST_FRAME 1024

static bool is_between(const uint8_t *at, const uint8_t *start, const uint8_t *end)
{
	return is_within(at, (struct range){ start, end });
}

static bool is_cancellation(const struct arrival *arrival)
{
	return arrival->signal == GLIBC_CANCEL || arrival->signal == MUSL_CANCEL;
}

/* Whether the thread, with its registers as they were at @site, can be made to come here again. */
static bool can_restart(const uint8_t *site)
{
	const struct stub *stub = plan.strict ? NULL : stub_of_site(site);

	return plan.strict || (stub && stub->is_restartable);
}

/* If it cannot, it makes the call without the hook. */
static void restart(greg_t *registers, const uint8_t *site, bool is_passed)
{
	if (plan.strict)
		return strict_restart(registers, site, is_passed);
	registers[REG_RIP] = (greg_t)(can_restart(site) ? stub_of_site(site)->lead : site);
	registers[REG_R11] = is_passed ? (greg_t)PASSED_TOKEN(site) : 0;
}

static bool has_token(const greg_t *registers, const uint8_t *site)
{
	return (uintptr_t)registers[REG_R11] == PASSED_TOKEN(site);
}

static void hide_stub(const struct arrival *arrival, greg_t *registers, const uint8_t *at)
{
	const struct stub *stub = stub_running_at(at);

	if (!stub)
		return;
	if (stub->is_restartable || at == stub->jump || at == stub->start)
		registers[REG_RIP] = (greg_t)stub->lead;
	else if (at >= stub->tail && (plan.strict || is_cancellation(arrival)))
		restart(registers, stub->site, false);
}

static void hide_prologue(const struct arrival *arrival, greg_t *registers, const uint8_t *at)
{
	const uint8_t *site = (const uint8_t *)registers[REG_RCX];

	if (!can_restart(site) && !is_cancellation(arrival))
		return;
	if (at >= raw_saved)
		registers[REG_RAX] = ((const struct frame *)registers[REG_RSP])->rax;
	if (at >= raw_lowered)
		registers[REG_RSP] += FRAME_SIZE + RED_ZONE;
	restart(registers, site, has_token(registers, site));
}

static void pop_frame(greg_t *registers, struct frame *frame)
{
	static const int arg_registers[] = { REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9 };

	for (int i = 0; i < 6; i++)
		registers[arg_registers[i]] = frame->args[i];
	registers[REG_RAX] = frame->rax;
	registers[REG_R11] = 0;
	registers[REG_RIP] = (greg_t)frame->resume;
	registers[REG_RSP] += FRAME_SIZE + RED_ZONE;
	registers[REG_EFL] &= ~(FLAGS_OF_LAHF | FLAG_OVERFLOW);
	registers[REG_EFL] |=
		(frame->flags >> 8 & FLAGS_OF_LAHF) | (frame->flags & 1 ? FLAG_OVERFLOW : 0);
}

/* With no resume, the call is still to be made, or the kernel has set it up to be restarted. */
static void hide_epilogue(const struct arrival *arrival, greg_t *registers, struct frame *frame)
{
	frame->mark = NULL;
	if (frame->resume) {
		pop_frame(registers, frame);
	} else if (!is_exec(frame->call.number) &&
		   (is_cancellation(arrival) || (!is_changed(frame) && can_restart(frame->site)))) {
		pop_frame(registers, frame);
		restart(registers, frame->site, !is_changed(frame));
	}
}

/* This signal cannot be put off: after sigsuspend() or the like, the mask to restore may block it. */
static void finish_for(const struct arrival *arrival, struct frame *frame, long result)
{
	frame->call.result = result;
	finish(frame);
	unblock_on_leaving(arrival->frame, frame->blocked);
	frame->blocked = 0;
}

/* The kernel reads the set before it rejects the rest. */
static bool is_readable(const void *word)
{
	return sys(SYS_rt_sigprocmask, -1, word, NULL, sizeof(uint64_t)) == -EINVAL;
}

/* Of code that entry.S has called. The program calls the vDSO too, and then there is none. */
static struct frame *find_frame(uintptr_t stack)
{
	for (uintptr_t at = stack + sizeof(void *); at < stack + DEEPEST_FRAME; at += sizeof(at)) {
		struct frame *frame = (struct frame *)at;
		const uintptr_t last = (uintptr_t)(&frame->mark + 1) - 1;

		if ((at == stack + sizeof(void *) || last % PAGE < sizeof(at)) &&
		    !is_readable(&frame->mark))
			break;
		if (frame->mark == frame &&
		    is_between(((const uint8_t **)frame)[-1], raw_entry, raw_entry_end))
			return frame;
	}
	return NULL;
}

/* A one-shot handler is gone by now, and a queued signal would lose its place in the queue. */
static bool can_wait(const struct arrival *arrival, unsigned long flags)
{
	if ((SIGNAL_BIT(arrival->signal) & SYNCHRONOUS_SIGNALS) || (flags & SA_RESETHAND) ||
	    LOAD(is_sandboxed))
		return false;
	return arrival->signal < FIRST_QUEUED || !(flags & SA_SIGINFO) ||
	       arrival->info->si_code == SI_TKILL || arrival->info->si_code == SI_TIMER;
}

static bool put_off(const struct arrival *arrival, unsigned long flags, uint64_t *blocked)
{
	if (!can_wait(arrival, flags) || !send_again(arrival, flags))
		return false;
	*interrupted_mask(arrival) |= SIGNAL_BIT(arrival->signal);
	*blocked |= SIGNAL_BIT(arrival->signal);
	return true;
}

static bool put_off_in(const struct arrival *arrival, unsigned long flags, struct frame *frame)
{
	if (!frame)
		return false;
	if (put_off(arrival, flags, &frame->blocked))
		return true;
	frame->mark = NULL; /* the handler may jump away */
	return false;
}

/* The kernel has stacked this signal on another. */
static bool put_off_in_entry(const struct arrival *arrival, unsigned long flags, greg_t *registers)
{
	if (registers[REG_RIP] >= (greg_t)signal_lowered)
		registers[REG_RSP] += FRAME_SIZE + RED_ZONE;
	registers[REG_RIP] = (greg_t)signal_entry;
	return put_off(arrival, flags, (uint64_t *)&registers[REG_RAX]);
}

static bool hide_way_out(const struct arrival *arrival, unsigned long flags, greg_t *registers,
			 const uint8_t *at)
{
	struct frame *frame = (struct frame *)registers[REG_RSP];

	if (at == raw_left) {
		registers[REG_RIP] = registers[REG_RCX];
		return true;
	}
	if (at == raw_called)
		finish_for(arrival, frame, registers[REG_RAX]);
	else if (at == raw_unblocked)
		frame->blocked = 0;
	if (frame->blocked)
		return !put_off_in(arrival, flags, frame);
	hide_epilogue(arrival, registers, frame);
	return true;
}

static bool is_our_code(const uint8_t *at)
{
	return is_within(at, own_code()) || is_within(at, hook_code) || is_within(at, vdso_code);
}

bool hide_runtime(const struct arrival *arrival, unsigned long flags)
{
	greg_t *registers = arrival->context->uc_mcontext.gregs;
	const uint8_t *at = (const uint8_t *)registers[REG_RIP];
	const bool is_fault = SIGNAL_BIT(arrival->signal) & SYNCHRONOUS_SIGNALS;

	if (!is_between(at, raw_entry, raw_entry_end)) {
		/* A fault must happen again where it did, and its address may be unreadable. */
		if (!is_fault)
			hide_stub(arrival, registers, at);
		return !is_our_code(at) || at != (const uint8_t *)registers[REG_RIP] ||
		       LOAD(is_sandboxed) ||
		       !put_off_in(arrival, flags, find_frame(registers[REG_RSP]));
	}
	if (at < raw_framed)
		hide_prologue(arrival, registers, at);
	else if (at >= raw_leaving && at <= raw_called)
		return hide_way_out(arrival, flags, registers, at);
	else if (at < signal_entry)
		return !put_off_in(arrival, flags, (struct frame *)registers[REG_RSP]);
	else if (at < signal_ignore)
		return !put_off_in_entry(arrival, flags, registers);
	else if (at == raw_sigreturning)
		registers[REG_RIP] = (greg_t)raw_sigreturn;
	return true;
}
