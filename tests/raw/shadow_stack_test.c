// SPDX-License-Identifier: MIT
/*
 * Calls, returns and signal frames pair up as a shadow stack demands. Few machines have one, so
 * the test single-steps a child and keeps a model of it.
 */
#include <sys/ptrace.h>
#include <sys/user.h>

#include "workload.h"

#ifndef __x86_64__
TEST(calls_and_signals_keep_a_shadow_stack_in_step)
{
	skip("the model is of x86-64's shadow stack");
}
#else
#define ROUNDS 8
#define TRACER_SIGNALS 60
/* What the kernel pushes under a handler's return address. No address has this value. */
#define TOKEN (1UL << 63)

enum instruction {
	OTHER,
	CALL,
	RETURN,
	SIGRETURN
};

static pid_t child;
static unsigned long shadow[256];
static size_t depth;

static void push(unsigned long entry)
{
	CHECK_THAT(depth, <, ARRAY_SIZE(shadow));
	shadow[depth++] = entry;
}

static unsigned long pop(void)
{
	CHECK_THAT(depth, >, 0);
	return shadow[depth - 1 < ARRAY_SIZE(shadow) ? --depth : 0];
}

static unsigned long peek(unsigned long address)
{
	return ptrace(PTRACE_PEEKDATA, child, address, NULL);
}

/* Aligned reads, since the next page may be unmapped. */
static uint8_t byte_at(unsigned long address)
{
	return peek(address & ~7UL) >> address % 8 * 8;
}

static bool is_prefix(uint8_t byte)
{
	return (byte & 0xf0) == 0x40 ||
	       (byte && strchr("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf2\xf3", byte));
}

static enum instruction decode(const struct user_regs_struct *registers)
{
	unsigned long at = registers->rip;
	uint8_t opcode;

	do
		opcode = byte_at(at++);
	while (is_prefix(opcode));
	/* The processor does not push for a call to the next instruction. */
	if (opcode == 0xe8)
		return (uint32_t)peek(at) ? CALL : OTHER;
	if (opcode == 0xff && (byte_at(at) >> 3 & 7) == 2)
		return CALL;
	if (opcode == 0xc2 || opcode == 0xc3)
		return RETURN;
	if (opcode == 0x0f && registers->rax == SYS_rt_sigreturn && byte_at(at) == 0x05)
		return SIGRETURN;
	return OTHER;
}

/* Returns the signal that stopped the child, or 0 if it has exited. */
static int wait_for_stop(struct user_regs_struct *registers)
{
	int status;

	CHECK_EQ(waitpid(child, &status, 0), child);
	if (!WIFSTOPPED(status)) {
		CHECK_EQ(status, 0);
		return 0;
	}
	CHECK_OK(ptrace(PTRACE_GETREGS, child, NULL, registers));
	return WSTOPSIG(status);
}

static void retire(enum instruction instruction, const struct user_regs_struct *after)
{
	if (instruction == CALL)
		push(peek(after->rsp));
	else if (instruction == RETURN)
		CHECK_EQ(pop(), after->rip);
	else if (instruction == SIGRETURN)
		CHECK_EQ(pop(), TOKEN);
}

/* Also sends signals at random instructions. Returns how many signals the child has handled. */
static int step_until_exit(void)
{
	int stop, signal = 0, delivered = 0, sent = 0;
	struct user_regs_struct registers;
	unsigned int seed = test_seed();

	CHECK_EQ(wait_for_stop(&registers), SIGTRAP);
	do {
		enum instruction next = decode(&registers);

		if (sent < TRACER_SIGNALS && rand_r(&seed) % 150 == 0)
			CHECK_OK(kill(child, sent++ % 2 ? SIGUSR1 : SIGUSR2));
		CHECK_OK(ptrace(PTRACE_SINGLESTEP, child, NULL, (long)signal));
		stop = wait_for_stop(&registers);
		/* A step that delivers a signal ends before the handler's first instruction. */
		if (stop && signal) {
			CHECK_EQ(stop, SIGTRAP);
			push(TOKEN);
			push(peek(registers.rsp));
			delivered++;
		} else if (stop == SIGTRAP) {
			retire(next, &registers);
		}
		signal = stop == SIGTRAP ? 0 : stop;
	} while (stop);
	return delivered;
}

static void do_nothing(int signal)
{
	(void)signal;
}

static void call_in_handler(int signal)
{
	(void)signal;
	make_calls();
}

static void call_while_traced(void)
{
	prepare_calls();
	signal(SIGUSR1, do_nothing);
	signal(SIGUSR2, do_nothing);
	signal(SIGURG, call_in_handler);
	CHECK_OK(ptrace(PTRACE_TRACEME, 0, NULL, NULL));
	/* The model starts empty, so this function must not return. */
	__asm__ volatile("int3");
	for (int round = 0; round < ROUNDS; round++)
		make_calls();
	raise(SIGURG);
	late_syscall(SYS_kill, expected.pid, SIGURG, 0, 0);
	signal(SIGURG, SIG_DFL);
	_exit(EXIT_SUCCESS);
}

TEST_IN_MODES_AND_HOOK_STYLES(calls_and_signals_keep_a_shadow_stack_in_step)
{
	child = start_fork(call_while_traced);
	CHECK_THAT(step_until_exit(), >=, 2);
}
#endif
