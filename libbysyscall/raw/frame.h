/* SPDX-License-Identifier: MIT */
/* A syscall on its way through the runtime. entry.S builds this on the program's stack. */
#ifndef BYSYSCALL_RAW_FRAME_H
#define BYSYSCALL_RAW_FRAME_H

#define RED_ZONE 128
#define SYSCALL_SIZE 2
#define CLONE_GATES 64
#define CLONE_GATE_SIZE 16

#define FRAME_CALL 0
#define FRAME_RESULT 56
#define FRAME_SAVED 64
#define FRAME_SITE 120
#define FRAME_RESUME 128
#define FRAME_MASK 136
#define FRAME_FLAGS 144
#define FRAME_MASKED 146
#define FRAME_SIZE 160

/* What entry.S needs to answer an id by itself. answers.c checks these. */
#define QUICK_NUMBERS 256
#define GUESS_BITS 12
#define GUESS_SHIFT 14
#define GOLDEN_RATIO (-0x61c8864f)
#define STATE_TLS 0
#define STATE_KEY 16
#define STATE_SLOT 24

#ifndef __ASSEMBLER__
#include <bysyscall/hook.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct frame {
	struct bysyscall_call call;
	/* What the program's registers will be. */
	long rax, args[6];
	const uint8_t *site; /* its syscall instruction */
	const void *resume;  /* where it goes on, or NULL if entry.S is to make the call */
	uint64_t mask;	     /* its signal mask, if masked */
	uint16_t flags;	     /* from lahf and seto */
	bool masked;
	struct tracer *tracer; /* that waits for this execve */
};

_Static_assert(offsetof(struct frame, call.result) == FRAME_RESULT &&
		       offsetof(struct frame, rax) == FRAME_SAVED &&
		       offsetof(struct frame, site) == FRAME_SITE &&
		       offsetof(struct frame, resume) == FRAME_RESUME &&
		       offsetof(struct frame, mask) == FRAME_MASK &&
		       offsetof(struct frame, flags) == FRAME_FLAGS &&
		       offsetof(struct frame, masked) == FRAME_MASKED &&
		       sizeof(struct frame) == FRAME_SIZE,
	       "entry.S knows these offsets");
#endif

#endif
