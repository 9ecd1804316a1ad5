// SPDX-License-Identifier: MIT
/* A call starts again at its lead, if what lies between can run twice. */
#include "labels.h"
#include "raw/interrupted.h"

#define FLAGS_OF_LAHF 0xd5
#define FLAG_OVERFLOW 0x800

static bool is_restartable(const struct stub *stub)
{
	return stub->last_restart == stub->end;
}

bool can_restart(const uint8_t *site)
{
	const struct stub *stub = plan.strict ? NULL : stub_of_site(site);

	return plan.strict || (stub && is_restartable(stub));
}

void restart(ucontext_t *context, const uint8_t *site, bool is_passed)
{
	greg_t *registers = context->uc_mcontext.gregs;

	if (plan.strict)
		return strict_restart(registers, site, is_passed);
	registers[REG_RIP] = (greg_t)(can_restart(site) ? stub_of_site(site)->lead : site);
	registers[REG_R11] = is_passed ? (greg_t)PASSED_TOKEN(site) : 0;
}

static bool has_token(const greg_t *registers, const uint8_t *site)
{
	return (uintptr_t)registers[REG_R11] == PASSED_TOKEN(site);
}

bool hide_stub(const struct arrival *arrival, const struct stub *stub)
{
	greg_t *registers = arrival->context->uc_mcontext.gregs;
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
	registers[REG_EFL] |= (frame->machine.flags >> 8 & FLAGS_OF_LAHF) |
			      (frame->machine.flags & 1 ? FLAG_OVERFLOW : 0);
}

static void undo_prologue(greg_t *registers, const uint8_t *at)
{
	const struct frame *frame = (const struct frame *)registers[REG_RSP];

	if (at >= raw_flagged)
		restore_flags(registers, frame);
	if (at >= raw_saved) {
		registers[REG_RAX] = frame->number;
		registers[REG_RCX] = (greg_t)frame->site;
		registers[REG_RDX] = frame->args[2];
	}
	if (at >= raw_lowered)
		registers[REG_RSP] += FRAME_SIZE + RED_ZONE;
	registers[REG_RIP] = (greg_t)raw_entry;
}

bool hide_prologue(const struct arrival *arrival)
{
	greg_t *registers = arrival->context->uc_mcontext.gregs;
	const struct stub *stub;
	const uint8_t *site;

	undo_prologue(registers, (const uint8_t *)registers[REG_RIP]);
	site = (const uint8_t *)registers[REG_RCX];
	stub = stub_of_site(site);
	if (stub && !is_restartable(stub) && defer_until_entry(arrival, site))
		return false;
	if (can_restart(site) || is_cancellation(arrival))
		restart(arrival->context, site, has_token(registers, site));
	return true;
}

void pop_frame(ucontext_t *context, const struct frame *frame)
{
	greg_t *registers = context->uc_mcontext.gregs;
	static const int arg_registers[] = { REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9 };

	for (int i = 0; i < 6; i++)
		registers[arg_registers[i]] = frame->args[i];
	registers[REG_RAX] = frame->number;
	registers[REG_R11] = 0;
	registers[REG_RIP] = (greg_t)frame->resume;
	registers[REG_RSP] += FRAME_SIZE + RED_ZONE;
	restore_flags(registers, frame);
}

struct position position_of(const ucontext_t *context)
{
	const greg_t *registers = context->uc_mcontext.gregs;

	return (struct position){ (const uint8_t *)registers[REG_RIP],
				  (struct frame *)registers[REG_RSP], registers[REG_RAX] };
}

bool hide_last_step(ucontext_t *context)
{
	greg_t *registers = context->uc_mcontext.gregs;
	const uint8_t *at = (const uint8_t *)registers[REG_RIP];

	if (at == raw_answered || at == raw_left)
		registers[REG_RIP] = registers[REG_RCX];
	else if (at == raw_sigreturning)
		registers[REG_RIP] = (greg_t)raw_sigreturn;
	else
		return false;
	return true;
}

uint64_t *restart_signal_entry(ucontext_t *context)
{
	greg_t *registers = context->uc_mcontext.gregs;

	if (registers[REG_RIP] >= (greg_t)signal_lowered)
		registers[REG_RSP] += FRAME_SIZE + RED_ZONE;
	registers[REG_RIP] = (greg_t)signal_entry;
	return (uint64_t *)&registers[REG_RAX];
}
