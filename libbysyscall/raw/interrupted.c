// SPDX-License-Identifier: MIT
/*
 * No unwinder can get through a stub or the runtime, and a libc cancels a thread only at addresses
 * that it knows. So before a handler runs, the context that it interrupted must be the program's.
 *
 * - On the way in, we go back to the lead, and start the call again after the handler.
 * - In the middle, or if the lead cannot run twice, we defer the signal until the way out.
 * - On the way out, we do to the context what entry.S was about to do.
 *
 * Where none of these is exact, the handler runs where it is.
 */
#include "signals.h"
#include "stubs.h"

/* The libcs' own. Their handlers seldom return. */
#define GLIBC_CANCEL 32
#define MUSL_CANCEL 33

#define FLAGS_OF_LAHF 0xd5
#define FLAG_OVERFLOW 0x800

static bool is_between(const uint8_t *at, const uint8_t *start, const uint8_t *end)
{
	return is_within(at, (struct range){ start, end });
}

static bool is_cancellation(const struct arrival *arrival)
{
	return arrival->signal == GLIBC_CANCEL || arrival->signal == MUSL_CANCEL;
}

static bool is_restartable(const struct stub *stub)
{
	return stub->last_restart == stub->end;
}

/* Whether the thread, with its registers as they were at @site, can be made to come here again. */
static bool can_restart(const uint8_t *site)
{
	const struct stub *stub = plan.strict ? NULL : stub_of_site(site);

	return plan.strict || (stub && is_restartable(stub));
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

static bool hide_stub(const struct arrival *arrival, greg_t *registers, const struct stub *stub)
{
	const uint8_t *at = (const uint8_t *)registers[REG_RIP];

	if (at == stub->jump || at <= stub->last_restart)
		registers[REG_RIP] = (greg_t)stub->lead;
	else if (at >= stub->first_certain)
		return !defer_until_entry(arrival, stub->site);
	return true;
}

static void restore_flags(greg_t *registers, const struct frame *frame)
{
	registers[REG_EFL] &= ~(FLAGS_OF_LAHF | FLAG_OVERFLOW);
	registers[REG_EFL] |=
		(frame->flags >> 8 & FLAGS_OF_LAHF) | (frame->flags & 1 ? FLAG_OVERFLOW : 0);
}

static void undo_prologue(greg_t *registers, const uint8_t *at)
{
	const struct frame *frame = (const struct frame *)registers[REG_RSP];

	if (at >= raw_flagged)
		restore_flags(registers, frame);
	if (at >= raw_saved) {
		registers[REG_RAX] = frame->rax;
		registers[REG_RCX] = (greg_t)frame->site;
		registers[REG_RDX] = frame->args[2];
	}
	if (at >= raw_lowered)
		registers[REG_RSP] += FRAME_SIZE + RED_ZONE;
	registers[REG_RIP] = (greg_t)raw_entry;
}

static bool hide_prologue(const struct arrival *arrival, greg_t *registers, const uint8_t *at)
{
	const struct stub *stub;
	const uint8_t *site;

	undo_prologue(registers, at);
	site = (const uint8_t *)registers[REG_RCX];
	stub = stub_of_site(site);
	if (stub && !is_restartable(stub) && defer_until_entry(arrival, site))
		return false;
	if (can_restart(site) || is_cancellation(arrival))
		restart(registers, site, has_token(registers, site));
	return true;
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
	restore_flags(registers, frame);
}

/* With no resume, the call is still to be made, or the kernel has set it up to be restarted. */
static void hide_epilogue(const struct arrival *arrival, greg_t *registers, struct frame *frame)
{
	frame->self = NULL;
	if (frame->resume) {
		pop_frame(registers, frame);
	} else if (!is_exec(frame->call.number) &&
		   (is_cancellation(arrival) || (!is_changed(frame) && can_restart(frame->site)))) {
		pop_frame(registers, frame);
		restart(registers, frame->site, !is_changed(frame));
	}
}

/* This signal cannot be deferred: after sigsuspend() or the like, the mask to restore may block it.
 */
static void finish_for(const struct arrival *arrival, struct frame *frame, long result)
{
	frame->call.result = result;
	finish(frame);
	unblock_on_leaving(arrival->frame, frame->blocked);
	frame->blocked = 0;
}

/* The kernel has stacked this signal on another. */
static bool defer_in_entry(const struct arrival *arrival, greg_t *registers)
{
	if (registers[REG_RIP] >= (greg_t)signal_lowered)
		registers[REG_RSP] += FRAME_SIZE + RED_ZONE;
	registers[REG_RIP] = (greg_t)signal_entry;
	return defer_signal(arrival, (uint64_t *)&registers[REG_RAX]);
}

static bool hide_way_out(const struct arrival *arrival, greg_t *registers, const uint8_t *at)
{
	struct frame *frame = (struct frame *)registers[REG_RSP];

	if (at == raw_called)
		finish_for(arrival, frame, registers[REG_RAX]);
	else if (at == raw_unblocked)
		frame->blocked = 0;
	if (frame->blocked)
		return !defer_in_frame(arrival, frame);
	hide_epilogue(arrival, registers, frame);
	return true;
}

static bool hide_elsewhere(const struct arrival *arrival, greg_t *registers, const uint8_t *at)
{
	const struct stub *stub;

	if (is_within(at, own_code()) || is_within(at, hook_code) || is_within(at, vdso_code))
		return LOAD(is_sandboxed) ||
		       !defer_in_frame(arrival, frame_above(registers[REG_RSP]));
	/* After a fault, the address may be unreadable. */
	stub = is_synchronous(arrival) ? NULL : stub_running_at(at);
	return !stub || hide_stub(arrival, registers, stub);
}

bool hide_runtime(const struct arrival *arrival)
{
	greg_t *registers = arrival->context->uc_mcontext.gregs;
	const uint8_t *at = (const uint8_t *)registers[REG_RIP];

	if (!is_between(at, raw_entry, raw_entry_end))
		return hide_elsewhere(arrival, registers, at);
	if (at == raw_answered || at == raw_left) {
		registers[REG_RIP] = registers[REG_RCX];
		return true;
	}
	if (at < raw_framed)
		return hide_prologue(arrival, registers, at);
	if (at >= raw_leaving && at <= raw_called)
		return hide_way_out(arrival, registers, at);
	if (at < signal_entry)
		return !defer_in_frame(arrival, (struct frame *)registers[REG_RSP]);
	if (at < signal_ignore)
		return !defer_in_entry(arrival, registers);
	if (at == raw_sigreturning)
		registers[REG_RIP] = (greg_t)raw_sigreturn;
	return true;
}
