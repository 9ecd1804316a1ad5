/* SPDX-License-Identifier: MIT */
/* A stack and TLS that are not the program's. The runtime has one, and a hook another. */
#ifndef BYSYSCALL_RAW_CONTEXT_H
#define BYSYSCALL_RAW_CONTEXT_H

#include "frame.h"

#define CONTEXT_SAVED 0
#define CONTEXT_STACK 3072
#define CONTEXT_TLS 3080

/* What a hook's function may take of the program's stack. */
#define MOST_HOOK_STACK 128
#define MOST_IMPORTS 256
#define IMPORT_STUB_SIZE 16

#ifndef __ASSEMBLER__
#pragma GCC visibility push(hidden)

struct context {
	char saved[CONTEXT_STACK]; /* the caller's vector registers, and the like */
	uintptr_t stack, tls;
} __attribute__((aligned(64)));

_Static_assert(offsetof(struct context, tls) == CONTEXT_TLS, "switch.S knows these offsets");

extern struct context runtime_context, hook_context;
/* Of the thread that holds the lock. */
extern uintptr_t program_tls;
extern struct frame *context_frame;

/* switch.S */
/* These change all but the stack. */
void context_enter(struct context *context);
void context_leave(struct context *context);
void context_call(struct context *context, void (*function)(struct frame *), struct frame *frame);
_Noreturn void start_program(uintptr_t entry, uintptr_t stack, uintptr_t used);

/* A hook calls each import through a stub, which leads to the first of these. */
extern const uint8_t import_stubs[];
extern struct import_target {
	const void *own, *plain; /* the second, if any, needs no context */
} import_targets[MOST_IMPORTS];
/* While this is set, a stub takes the second, or else calls context_enter_late() and changes
 * stacks. */
extern bool is_on_programs_stack;

/* context.c */
bool context_start(void);
/* False in a vfork child, whose memory is its parent's. */
bool context_is_ours(void);
/* While this is on, the caller's death frees the lock, where that can be arranged. */
void context_unlock_on_death(bool wanted);
/* Takes the one lock for both contexts. Signals stay blocked until the frame is done with. */
void context_run(struct context *context, void (*function)(struct frame *), struct frame *frame);
/* The same lock, for a hook's function that enters its context only if it calls an import. */
void context_begin_lazily(struct frame *frame);
void context_end_lazily(struct frame *frame);
/* Returns the context's stack. */
uintptr_t context_enter_late(void);

#pragma GCC visibility pop
#endif

#endif
