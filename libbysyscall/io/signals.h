/* SPDX-License-Identifier: MIT */
/* Keeping the program's signal handlers out of code that holds a lock or a descriptor. */
#ifndef BYSYSCALL_IO_SIGNALS_H
#define BYSYSCALL_IO_SIGNALS_H

#include "io.h"
#include "signal_mask.h"

#pragma GCC visibility push(hidden)

/* glibc's own, which it sends to one thread. */
#define SIGNAL_CANCEL 32

struct deferral {
	struct deferral *outer;
	uint64_t blocked; /* by us, until the end */
	int cancel_type;
};

/* Once set, a cancellation may end this thread at any instruction. */
extern THREAD_LOCAL bool may_cancel_anywhere;

/* Between these, no handler of an asynchronous signal runs in this thread, and it is not cancelled.
 */
void deferral_begin(struct deferral *deferral);
void deferral_end(struct deferral *deferral);

/* How many of our wrapped handlers have run in this thread, and how many lacked SA_RESTART. */
struct signal_counts {
	unsigned int handled, interrupting;
};

extern THREAD_LOCAL volatile struct signal_counts signal_counts;
bool signals_are_wrapped(void);

/* Call it before the program has a handler. Otherwise a deferral blocks every signal. */
void signals_start(void);
bool signal_is_wrappable(int signal);
/* sigaction(), with our wrapper hidden. */
int signal_set_action(int signal, const struct sigaction *action, struct sigaction *old,
		      bool may_wrap);
/* The program is about to reach the action by a way that we cannot stand in. */
void signal_unwrap(int signal);
/* Finds the handlers that it has installed unseen. */
void signals_survey(void);

#pragma GCC visibility pop

#endif
