/* SPDX-License-Identifier: MIT */
/* A syscall, or a signal, on its way through the runtime. entry.S builds this on the stack. */
#ifndef BYSYSCALL_RAW_FRAME_H
#define BYSYSCALL_RAW_FRAME_H

#include "arch.h"

/* What entry.S needs to answer an id by itself, if it does. threads.h checks these. */
#define QUICK_NUMBERS 256
#define GUESSES 4096
#define STATE_KEY 0
#define STATE_SLOT 8
#define STATE_TLS 16

#define FRAME_CALL 0
#define FRAME_RESULT 56
#define FRAME_DATA 64
#define FRAME_SAVED 72
#define FRAME_SITE 128
#define FRAME_RESUME 136
#define FRAME_BLOCKED 144
#define FRAME_SELF 152

#ifdef __ASSEMBLER__
/* clang-format off */
.macro label name
	.globl \name
	.hidden \name
\name:
.endm
/* clang-format on */
#else
struct frame {
	struct bysyscall_call call;
	/* What the program's registers will be. */
	long number, args[6];
	const uint8_t *site; /* its syscall instruction */
	const void *resume;  /* where it goes on, or NULL if entry.S is to make the call */
	uint64_t blocked;    /* signals to unblock on the way out */
	/* Points at the frame itself while a signal may be added to those. See interrupted.c. */
	const struct frame *self;
	struct tracer *tracer; /* that waits for this execve */
	struct machine_frame machine;
};

_Static_assert(offsetof(struct frame, call.result) == FRAME_RESULT &&
		       offsetof(struct frame, call.data) == FRAME_DATA &&
		       offsetof(struct frame, number) == FRAME_SAVED &&
		       offsetof(struct frame, site) == FRAME_SITE &&
		       offsetof(struct frame, resume) == FRAME_RESUME &&
		       offsetof(struct frame, blocked) == FRAME_BLOCKED &&
		       offsetof(struct frame, self) == FRAME_SELF &&
		       offsetof(struct frame, machine.flags) == FRAME_FLAGS &&
		       sizeof(struct frame) == FRAME_SIZE,
	       "entry.S knows these offsets");

/* A call that starts again, and that the hook has already passed, brings this to dispatch(). */
#define PASSED_TOKEN(site) (~(uintptr_t)(site))

/* Whether the hook has changed the call's number or arguments. */
static inline bool is_changed(const struct frame *frame)
{
	const long *now = frame->call.args, *was = frame->args;

	return (frame->call.number ^ frame->number) | (now[0] ^ was[0]) | (now[1] ^ was[1]) |
	       (now[2] ^ was[2]) | (now[3] ^ was[3]) | (now[4] ^ was[4]) | (now[5] ^ was[5]);
}
#endif

#endif
