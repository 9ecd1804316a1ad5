// SPDX-License-Identifier: MIT
/* Nothing before a site is replaced, so a call can always start again there. */
#include "raw/interrupted.h"

#define LOWERED (RED_ZONE + FRAME_SIZE)
#define FLAGS_MASK 0xf0000000
#define BRANCH_TYPE_MASK 0xc00
#define EXIT_SIZE (SYSCALL_SIZE << EXIT_SPACING_LOG)

/* The instructions of a stub's exits. */
enum {
	AT_RESTORE,
	AT_RAISE,
	AT_SYSCALL,
};

extern const uint8_t signal_reentry[];

_Static_assert(offsetof(struct frame, machine.x6_x7) == FRAME_OTHERS &&
		       offsetof(struct frame, machine.x16) == FRAME_SCRATCH &&
		       FRAME_RESUME == FRAME_SITE + 8,
	       "entry.S knows these offsets");

struct position position_of(const ucontext_t *context)
{
	const mcontext_t *registers = &context->uc_mcontext;

	return (struct position){ (const uint8_t *)registers->pc, (struct frame *)registers->sp,
				  (long)registers->regs[0] };
}

bool can_restart(const uint8_t *site)
{
	(void)site;
	return true;
}

static void go_to_site(mcontext_t *registers, const uint8_t *site, uint64_t token)
{
	registers->pc = (uintptr_t)site;
	if (!(registers->regs[8] >> TOKEN_SHIFT))
		registers->regs[8] |= token << TOKEN_SHIFT;
}

void restart(ucontext_t *context, const uint8_t *site, bool is_passed)
{
	go_to_site(&context->uc_mcontext, site, is_passed ? TOKEN_PASSED : 0);
}

static void raise_stack(mcontext_t *registers)
{
	const struct frame *frame = (const struct frame *)registers->sp;

	registers->regs[16] = frame->machine.x16;
	registers->regs[30] = frame->machine.x30;
	registers->sp += LOWERED;
	/* Just after our br, BTI would want a landing pad at the site. */
	registers->pstate &= ~(uint64_t)BRANCH_TYPE_MASK;
}

static void hide_exit(mcontext_t *registers, const uint8_t *site, size_t offset)
{
	const size_t resume =
		offset < 2 * EXIT_SIZE ? offset / EXIT_SIZE * SYSCALL_SIZE : RESUME_AND_FOLLOW;
	const size_t step = (offset - (resume << EXIT_SPACING_LOG)) / 4;

	if (step <= AT_RAISE)
		raise_stack(registers);
	if (resume != SYSCALL_SIZE && step <= AT_SYSCALL)
		go_to_site(registers, site, TOKEN_PASSED);
	else if (resume == RESUME_AND_FOLLOW && !registers->regs[0])
		go_to_site(registers, site, TOKEN_STARTED);
	else
		registers->pc = (uintptr_t)site + SYSCALL_SIZE;
}

bool hide_stub(const struct arrival *arrival, const struct stub *stub)
{
	mcontext_t *registers = &arrival->context->uc_mcontext;
	const size_t offset = registers->pc - (uintptr_t)stub->start;

	if (registers->pc == (uintptr_t)stub->site)
		return true;
	if (offset >= STUB_EXITS) {
		hide_exit(registers, stub->site, offset - STUB_EXITS);
		return true;
	}
	if (offset == 4)
		registers->sp += LOWERED;
	else if (offset)
		raise_stack(registers);
	registers->pc = (uintptr_t)stub->site;
	return true;
}

bool hide_prologue(const struct arrival *arrival)
{
	mcontext_t *registers = &arrival->context->uc_mcontext;

	registers->pc = *(const uintptr_t *)(registers->regs[30] + STUB_SITE - STUB_EXITS);
	raise_stack(registers);
	return true;
}

bool hide_last_step(ucontext_t *context)
{
	mcontext_t *registers = &context->uc_mcontext;

	if (registers->pc == (uintptr_t)raw_left)
		registers->pc = registers->regs[16];
	else if (registers->pc == (uintptr_t)raw_sigreturn + 4)
		registers->pc = (uintptr_t)raw_sigreturn;
	else
		return false;
	return true;
}

void pop_frame(ucontext_t *context, const struct frame *frame)
{
	const struct machine_frame *saved = &frame->machine;
	mcontext_t *registers = &context->uc_mcontext;

	memcpy(&registers->regs[0], frame->args, sizeof(frame->args));
	memcpy(&registers->regs[6], saved->x6_x7, sizeof(saved->x6_x7));
	registers->regs[8] = frame->number;
	memcpy(&registers->regs[9], saved->x9_to_x15, sizeof(saved->x9_to_x15));
	memcpy(&registers->regs[17], saved->x17_x18, sizeof(saved->x17_x18));
	registers->pstate = (registers->pstate & ~(uint64_t)FLAGS_MASK) | saved->flags;
	registers->pc = (uintptr_t)frame->resume;
	if (saved->exits && frame->resume && frame->resume != frame->site + SYSCALL_SIZE)
		go_to_site(registers, frame->site, TOKEN_PASSED);
	raise_stack(registers);
}

uint64_t *restart_signal_entry(ucontext_t *context)
{
	mcontext_t *registers = &context->uc_mcontext;

	if (registers->pc == (uintptr_t)signal_entry)
		registers->regs[9] = 0;
	if (registers->pc >= (uintptr_t)signal_lowered)
		registers->sp += LOWERED;
	registers->pc = (uintptr_t)signal_reentry;
	return (uint64_t *)&registers->regs[9];
}
