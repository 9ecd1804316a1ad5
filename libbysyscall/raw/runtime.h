/* SPDX-License-Identifier: MIT */
/*
 * The runtime is a dynamic program that shares a process with the real one, and has its own loader,
 * libc, TLS and stack: its "runtime context". docs/raw.md has the design.
 *
 * Code outside context_run() is on the program's stack, with the program's TLS and vector
 * registers. It must not call libc, and must keep its frames small.
 */
#ifndef BYSYSCALL_RAW_RUNTIME_H
#define BYSYSCALL_RAW_RUNTIME_H

#include <signal.h>

#include "compiler.h"
#include "frame.h"
#include "inject/follow.h"
#include "sys.h"

#pragma GCC visibility push(hidden)

#define SIGNAL_BIT(signal) (1ULL << ((signal)-1))

static ALWAYS_INLINE uintptr_t current_tls(void)
{
	uintptr_t base;

	__asm__ volatile("rdfsbase %0" : "=r"(base));
	return base;
}

static ALWAYS_INLINE long make_call(const struct bysyscall_call *call)
{
	const long *args = call->args;

	return sys(call->number, args[0], args[1], args[2], args[3], args[4], args[5]);
}

/* main.c */
extern struct plan plan;

/* entry.S */
extern const uint8_t raw_entry[], raw_calling[], raw_called[], raw_unmasked[], raw_sigreturn[];
extern const uint8_t clone_gates[], signal_entry[];
_Noreturn void context_leave(uintptr_t entry, uintptr_t stack);

/* context.c */
extern uintptr_t context_tls, program_tls;
int context_start(void);
/* False in a vfork child, where the runtime context is its parent's. */
bool context_is_ours(void);
/* While this is on, the caller's death frees the lock, where that can be arranged. */
void context_unlock_on_death(bool wanted);
/* Runs a function in the runtime context. Signals stay blocked until the frame is done with. */
void context_run(struct frame *frame, void (*function)(struct frame *));

/* dispatch.c */
enum action {
	ACTION_PASS,
	ACTION_ANSWER,	/* with call.result */
	ACTION_PERFORM, /* pass, but come back to finish() */
	ACTION_JUMP,	/* pass, never to come back: the stack will be another */
};

/* What the runtime itself does about a call, after the hook has passed it. */
typedef enum action service(struct frame *frame);

struct subscription {
	bysyscall_before *before;
	bysyscall_after *after;
	service *service;
	bool before_needs_context, after_needs_context;
};

extern struct subscription subscriptions[BYSYSCALL_NUMBERS];
bool is_wanted(long number);
/* For entry.S: the offset of an id in the slot, and in the high byte that of its gate. */
extern uint16_t quick_ids[QUICK_NUMBERS];
void dispatch_start(void);
void dispatch(struct frame *frame);
void dispatch_passed(struct frame *frame);
void finish(struct frame *frame);

/* services.c */
/* The program has installed a seccomp filter, which our own syscalls might offend. */
extern bool is_sandboxed;
void services_start(void);
void exec_failed(struct frame *frame);

/* answers.c */
void answers_start(const void *vdso_clock_gettime);

/* signals.c */
void signals_start(void);
void strict_switch(bool on);
void strict_arm(void);
void strict_unblock(void);
const void *strict_gate(long number, const uint8_t *site);

/* hook.c */
int hook_load(const char *path);

/* inspect.c: NULL if the function may run outside the runtime context, or else the reason. */
const char *why_needs_context(const void *function);

/* patch.c */
struct image;
/* Patches the code that is mapped at @address, from @size bytes at @offset in the image. */
void patch_mapping(const struct image *image, uint8_t *address, size_t offset, size_t size,
		   int protection);
void patch_report(void);

#pragma GCC visibility pop

#endif
