/* SPDX-License-Identifier: MIT */
/* The process's state. A gate is a word in it that lets one call's fast path answer. */
#ifndef BYSYSCALL_PROCESS_H
#define BYSYSCALL_PROCESS_H

#include <stdbool.h>
#include <stdint.h>

#include "arch/arch.h"
#include "compiler.h"
#include "core/report/reasons.h"
#include "core/symbols/symbols.h"

#pragma GCC visibility push(hidden)

/*
 * The connection's whole state. It begins as REASON_TOO_EARLY, and may then be REASON_NOT_HOT for a
 * while. Any other value is final, and REASON_NONE means that @table is mapped.
 */
extern enum reason connection;
extern const struct table *table;

/* What a thread or a process has been told of its CPU time, in nanoseconds. See cpu_sample.h. */
struct high_water {
	uint64_t total, user, system;
	/* The most that the kernel itself has said. Whoever it tells less is another task. */
	uint64_t kernel_total;
	/* Answers that the kernel gave behind the samples' back. */
	unsigned int fallbacks;
};

/* All that a forked child must not inherit. Once the process has connected, any fork wipes it. */
extern struct process {
	/* The epoch where the fast path may answer, else zero. Counting keeps them all shut. */
	uint64_t gates[ROUTES][SYMBOL_COUNT];
	/* Greater than in any ancestor. Zero until a thread enrols. */
	uint64_t epoch;
	/* With the epoch added, in case a handler forks just before they are stored. */
	uint64_t pid, witness;
	/* These, and the witness, are seccomp.c's. */
	int own_calls, installs;
	/* They may have yet to check their answers, so the gates of ids stay shut meanwhile. */
	int traced_threads;
	uint64_t bypassed[COUNTED_CALLS];
	/* Written often, so away from the gates. */
	struct high_water high_water __attribute__((aligned(64)));
	uint64_t user_ticks, system_ticks, elapsed_ticks;
} __attribute__((aligned(ARCH_LARGEST_PAGE))) process;

/* For those who are given an address: the command, and raw/entry.S. */
extern struct process *const process_address;

#define gate_of(route, call) (&process.gates[route][call])

/* Begins one if need be. */
uint64_t process_epoch(void);
void process_shut_gates(void);

#pragma GCC visibility pop

#endif
