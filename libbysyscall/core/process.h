/* SPDX-License-Identifier: MIT */
/* The process's state. A gate is a word in it that lets one call's fast path answer. */
#ifndef BYSYSCALL_PROCESS_H
#define BYSYSCALL_PROCESS_H

#include <stdbool.h>
#include <stdint.h>

#include "compiler.h"
#include "symbols.h"

#pragma GCC visibility push(hidden)

/* What a thread or a process has been told of its CPU time, in nanoseconds. See anchor.h. */
struct high_water {
	uint64_t total, user, system;
	/* The most that the kernel itself has said. Whoever it tells less is another task. */
	uint64_t kernel_total;
	/* Answers that the kernel gave behind the anchors' back. */
	unsigned int fallbacks;
};

/* Lives on a page that fork wipes, however the fork was made. */
struct process {
	/* The epoch where the fast path may answer, else zero. Counting keeps them all shut. */
	uint64_t gates[ROUTES][SYMBOL_COUNT];
	bool opened; /* the command zeroes this with them */
	/* Greater than in any ancestor. Zero until a thread enrols. */
	uint64_t epoch;
	/* Held while chunks are mapped. Nobody waits for it. */
	bool busy;
	__u32 pid;
	uint64_t bypassed[COUNTED_CALLS];
	/* Written often, so away from the gates. */
	struct high_water high_water __attribute__((aligned(64)));
	uint64_t user_ticks, system_ticks, elapsed_ticks;
};

/* It always points at readable memory, so the fast paths test no pointer. */
extern struct process *process;

static ALWAYS_INLINE const uint64_t *gate_of(enum route route, enum call call)
{
	return &LOAD(process)->gates[route][call];
}

uint64_t process_epoch(void);
bool process_trylock(void);
void process_unlock(void);
void process_shut_gates(void);

#pragma GCC visibility pop

#endif
