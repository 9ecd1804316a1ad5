/* SPDX-License-Identifier: MIT */
/*
 * Runs some code again and again on x86-64, and acts from a signal handler after its first
 * instruction, then after its second, and so on. A single step is slow, so each run goes at full
 * speed to a breakpoint on the latest instruction of the library that it had not passed before.
 */
#ifndef BYSYSCALL_TEST_STEPS_H
#define BYSYSCALL_TEST_STEPS_H

#include <dlfcn.h>
#include <ucontext.h>

#include "test.h"

#define TRAP_FLAG 0x100
#define INT3 0xcc
#define MOST_STEPS 5000

static struct waypoint {
	volatile uint8_t *address;
	uint8_t covered;
	int steps;
} waypoint;

/* Shared, since a run may be a child's. */
static volatile struct {
	enum {
		RUN_WAS_STOPPED,
		RUN_FINISHED,
		RUN_WENT_ELSEWHERE
	} outcome;
	uint8_t *stopped_at;
} * last_run;

static volatile int steps_wanted, steps_left;
static volatile bool is_planted;
static task_body *at_last_step;

static inline void remove_breakpoint(void)
{
	*waypoint.address = waypoint.covered;
	is_planted = false;
}

static inline void on_step(int signal, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs,
	       *flags = registers + REG_EFL;

	(void)signal;
	(void)info;
	if (is_planted) {
		remove_breakpoint();
		registers[REG_RIP]--;
	}
	*flags = steps_left > 1 ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
	if (steps_left > 0 && !--steps_left) {
		last_run->stopped_at = (uint8_t *)registers[REG_RIP];
		at_last_step();
	}
}

static inline void steps_prepare(void)
{
	if (getenv("IN_GUEST"))
		skip("under emulation, single steps are too slow");
	last_run = mmap(NULL, sizeof(*last_run), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			-1, 0);
	sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_step, .sa_flags = SA_SIGINFO },
		  NULL);
}

static inline void steps_begin(void)
{
	steps_left = steps_wanted - waypoint.steps + 1;
	is_planted = waypoint.address;
	if (is_planted)
		*waypoint.address = INT3;
	else
		sys(SYS_tkill, sys(SYS_gettid), SIGTRAP);
}

static inline void steps_end(void)
{
	/* In one instruction, so that the last step is either before it or never. */
	const bool had_more = __atomic_exchange_n(&steps_left, 0, __ATOMIC_SEQ_CST);

	last_run->outcome = is_planted ? RUN_WENT_ELSEWHERE
			    : had_more ? RUN_FINISHED
				       : RUN_WAS_STOPPED;
	if (is_planted)
		remove_breakpoint();
}

static inline void note_stop(uint8_t *address)
{
	static uint8_t *passed[MOST_STEPS];
	Dl_info object;

	passed[steps_wanted] = address;
	for (int i = 0; i < steps_wanted; i++)
		if (passed[i] == address)
			return;
	if (!dladdr(address, &object) || !strstr(object.dli_fname, "libbysyscall"))
		return;
	CHECK_OK(mprotect(address - (uintptr_t)address % getpagesize(), 1,
			  PROT_READ | PROT_WRITE | PROT_EXEC));
	waypoint = (struct waypoint){ address, *address, steps_wanted };
}

/* @run puts its code between steps_begin() and steps_end(). Returns how many steps that takes. */
static inline int at_each_step(task_body *run, task_body *action)
{
	at_last_step = action;
	for (steps_wanted = 1; last_run->outcome != RUN_FINISHED;) {
		CHECK_THAT(steps_wanted, <, MOST_STEPS);
		run();
		if (last_run->outcome == RUN_WENT_ELSEWHERE) {
			waypoint = (struct waypoint){ .address = NULL };
		} else {
			note_stop(last_run->stopped_at);
			steps_wanted++;
		}
	}
	return steps_wanted;
}

#endif
