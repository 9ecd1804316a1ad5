/* SPDX-License-Identifier: MIT */
/* A stack and TLS that are not the program's. The runtime has one, and a hook another. */
#ifndef BYSYSCALL_RAW_CONTEXT_H
#define BYSYSCALL_RAW_CONTEXT_H

#define CONTEXT_VECTORS 0
#define CONTEXT_STACK 3072
#define CONTEXT_TLS 3080

#ifndef __ASSEMBLER__
#include "frame.h"

#pragma GCC visibility push(hidden)

struct context {
	char vectors[CONTEXT_STACK]; /* the caller's, from xsave */
	uintptr_t stack, tls;
} __attribute__((aligned(64)));

_Static_assert(offsetof(struct context, tls) == CONTEXT_TLS, "switch.S knows these offsets");

extern struct context runtime_context, hook_context;
/* Of the thread that holds the lock. */
extern uintptr_t program_tls;

/* switch.S */
void context_call(struct context *context, void (*function)(struct frame *), struct frame *frame);
_Noreturn void start_program(uintptr_t entry, uintptr_t stack, uintptr_t used);

/* context.c */
bool context_start(void);
/* False in a vfork child, whose memory is its parent's. */
bool context_is_ours(void);
/* While this is on, the caller's death frees the lock, where that can be arranged. */
void context_unlock_on_death(bool wanted);
/* Takes the one lock for both contexts. Signals stay blocked until the frame is done with. */
void context_run(struct context *context, void (*function)(struct frame *), struct frame *frame);

#pragma GCC visibility pop
#endif

#endif
