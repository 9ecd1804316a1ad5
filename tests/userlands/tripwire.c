// SPDX-License-Identifier: MIT
/*
 * The spy, for containers: their filter refuses its marker calls before BPF sees them. This one has
 * the kernel trap the thread's next syscall, so it tells only whether there was any.
 */
#include <ucontext.h>

#include "../support/test.h"

#define SET_SYSCALL_USER_DISPATCH 59
#define SYSCALL_LENGTH 2

static __thread volatile char is_armed;

static void trip(int signal, siginfo_t *info, void *context)
{
	(void)signal, (void)info, (void)context;
	is_armed = false;
#ifdef __x86_64__
	((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] -= SYSCALL_LENGTH;
#endif
}

void spy_attach(void)
{
	const struct sigaction action = { .sa_sigaction = trip, .sa_flags = SA_SIGINFO };

	CHECK_OK(sigaction(SIGSYS, &action, NULL));
}

struct spy_cell *spy_begin(void)
{
	CHECK_OK(sys(SYS_prctl, SET_SYSCALL_USER_DISPATCH, true, 0, 0, &is_armed));
	is_armed = true;
	return NULL;
}

unsigned int spy_end(struct spy_cell *cell)
{
	const bool has_tripped = !is_armed;

	(void)cell;
	/* A blind spy must not pass for proof of a bypass. */
	sys(SYS_getpgid, 0);
	CHECK(!is_armed);
	return has_tripped;
}

unsigned int spy_count(const struct spy_cell *cell, int number)
{
	(void)cell, (void)number;
	check_failed(__FILE__, __LINE__, "the tripwire cannot count", 0, 0);
}
