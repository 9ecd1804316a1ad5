// SPDX-License-Identifier: MIT
/*
 * The program's signal handlers start in signal_entry, for two reasons. Its unwinder cannot get
 * through a frame of ours, so we take that off first. And --strict needs SIGSYS for itself.
 */
#include <sys/prctl.h>
#include <ucontext.h>

#include "runtime.h"

#define SIGNALS 65
#define SA_RESTORER 0x04000000
#define USER_DISPATCH_CODE 2

/* The libcs' own. */
#define GLIBC_CANCEL 32
#define MUSL_CANCEL 33

#define FLAGS_OF_LAHF 0xd5
#define FLAG_OVERFLOW 0x800

struct kernel_action {
	const void *handler;
	unsigned long flags;
	const void *restorer;
	uint64_t mask;
};

extern const char __executable_start[], __etext[];

/* A vfork child must change neither of these for its parent. */
static const void *handlers[SIGNALS];

/* What the program believes of SIGSYS. */
static struct kernel_action programs_sigsys;

const uint8_t *clone_returns[CLONE_GATES];

static long set_action(long signal, const struct kernel_action *action, struct kernel_action *old)
{
	return sys(SYS_rt_sigaction, signal, action, old, sizeof(uint64_t));
}

static bool is_function(const void *handler)
{
	return handler != (void *)SIG_DFL && handler != (void *)SIG_IGN;
}

void strict_unblock(void)
{
	static const uint64_t sigsys = SIGNAL_BIT(SIGSYS);

	sys(SYS_rt_sigprocmask, SIG_UNBLOCK, &sigsys, NULL, sizeof(sigsys));
}

void strict_switch(bool on)
{
	if (on)
		sys(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, __executable_start,
		    __etext - __executable_start, NULL);
	else
		sys(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF);
}

/* No new task inherits this. */
void strict_arm(void)
{
	static const struct kernel_action trap = {
		signal_entry, SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTORER, raw_sigreturn, 0
	};

	set_action(SIGSYS, &trap, NULL);
	strict_unblock();
	strict_switch(true);
}

/* Where to make a call that does not come back to its frame. */
const void *strict_gate(long number, const uint8_t *site)
{
	const uint8_t *wanted = site + SYSCALL_SIZE;

	if ((int)number == SYS_rt_sigreturn)
		return raw_sigreturn;
	for (int gate = 0; gate < CLONE_GATES; gate++) {
		const uint8_t *seen = NULL;

		if (__atomic_compare_exchange_n(&clone_returns[gate], &seen, wanted, false,
						__ATOMIC_RELAXED, __ATOMIC_RELAXED) ||
		    seen == wanted)
			return clone_gates + gate * CLONE_GATE_SIZE;
	}
	/* Out of gates: the thread runs on without the net. */
	strict_switch(false);
	return site;
}

/* What entry.S does on its way out, done to the interrupted context. */
static void leave_frame(greg_t *registers, const struct frame *frame, const void *resume)
{
	static const int arg_registers[] = { REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9 };

	for (int i = 0; i < 6; i++)
		registers[arg_registers[i]] = frame->args[i];
	registers[REG_RAX] = frame->rax;
	registers[REG_RIP] = (greg_t)resume;
	registers[REG_RSP] += FRAME_SIZE + RED_ZONE;
	registers[REG_EFL] &= ~(FLAGS_OF_LAHF | FLAG_OVERFLOW);
	registers[REG_EFL] |=
		(frame->flags >> 8 & FLAGS_OF_LAHF) | (frame->flags & 1 ? FLAG_OVERFLOW : 0);
}

static void hide_frame(int signal, greg_t *registers)
{
	struct frame *frame = (struct frame *)registers[REG_RSP];
	const uint8_t *at = (const uint8_t *)registers[REG_RIP];

	if (at == raw_called) {
		frame->call.result = registers[REG_RAX];
		finish(frame);
		if (frame->masked)
			sys(SYS_rt_sigprocmask, SIG_SETMASK, &frame->mask, NULL,
			    sizeof(frame->mask));
	} else if (at != raw_calling && at != raw_unmasked) {
		return;
	}
	if (frame->resume) {
		leave_frame(registers, frame, frame->resume);
		return;
	}
	/*
	 * The call is still to be made, or to be restarted. From its own site, only --strict would
	 * see it again. So go there only for a signal that should never return.
	 */
	if (signal == GLIBC_CANCEL || signal == MUSL_CANCEL)
		leave_frame(registers, frame, frame->site);
}

static const void *programs_sigsys_handler(void)
{
	static const struct kernel_action fatal = { 0 };

	if (is_function(programs_sigsys.handler))
		return programs_sigsys.handler;
	if (programs_sigsys.handler == (void *)SIG_DFL) {
		set_action(SIGSYS, &fatal, NULL);
		sys(SYS_tkill, sys(SYS_gettid), SIGSYS);
	}
	return NULL;
}

/* Returns the handler to jump to, if there is one. */
const void *signal_arrived(int signal, const siginfo_t *info, ucontext_t *context)
{
	greg_t *registers = context->uc_mcontext.gregs;

	if (plan.strict && signal == SIGSYS && info->si_code == USER_DISPATCH_CODE) {
		registers[REG_RCX] = registers[REG_RIP] - SYSCALL_SIZE;
		registers[REG_RIP] = (greg_t)raw_entry;
		return NULL;
	}
	/* A trap while SIGSYS is blocked would be fatal. */
	if (plan.strict) {
		strict_unblock();
		*(uint64_t *)&context->uc_sigmask &= ~SIGNAL_BIT(SIGSYS);
	}
	hide_frame(signal, registers);
	return plan.strict && signal == SIGSYS ? programs_sigsys_handler() : LOAD(handlers[signal]);
}

static void pretend_for_sigsys(struct bysyscall_call *call)
{
	const struct kernel_action *action = (const void *)call->args[1];
	struct kernel_action *old = (void *)call->args[2], before = programs_sigsys;

	if (action && context_is_ours())
		programs_sigsys = *action;
	if (old)
		*old = before;
	call->result = 0;
}

/* The kernel goes first, and so checks the arguments for us. */
static void wrap_handler(struct frame *frame)
{
	struct bysyscall_call *call = &frame->call;
	struct kernel_action *old = (void *)call->args[2], installed = { 0 };
	int signal = (int)call->args[0];

	if (plan.strict && signal == SIGSYS)
		return pretend_for_sigsys(call);
	call->result = make_call(call);
	if (call->result)
		return;
	if (old && old->handler == signal_entry)
		old->handler = handlers[signal];
	if (!call->args[1] || set_action(signal, NULL, &installed) ||
	    !is_function(installed.handler) || installed.handler == signal_entry ||
	    !context_is_ours())
		return;
	STORE(handlers[signal], installed.handler);
	installed.handler = signal_entry;
	set_action(signal, &installed, NULL);
}

static enum action serve_sigaction(struct frame *frame)
{
	context_run(frame, wrap_handler);
	return ACTION_ANSWER;
}

void signals_start(void)
{
	subscriptions[SYS_rt_sigaction].service = serve_sigaction;
	set_action(SIGSYS, NULL, &programs_sigsys);
}
