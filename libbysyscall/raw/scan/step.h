/* SPDX-License-Identifier: MIT */
/* What inspect.c needs to know of one instruction. Each architecture's step.c tells. */
#ifndef BYSYSCALL_RAW_STEP_H
#define BYSYSCALL_RAW_STEP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define USES_TLS "it uses thread-local storage or the stack protector"
#define USES_VECTORS "it uses vector registers; try -mgeneral-regs-only"
#define HAS_LOOSE_FRAME "its stack frame has no fixed size"
#define JUMPS_THROUGH_POINTER "it jumps through a pointer, or calls a function that unwinds"

struct step {
	size_t size;
	bool falls_through, is_call;
	uint64_t target;	/* of a direct call or jump, or 0 */
	uint64_t slot;		/* that holds the target of one that is not direct, or 0 */
	long growth;		/* of the stack */
	long depth;		/* how far below the stack pointer it reaches */
	bool has_frame_pointer; /* which stays as it is from one step to the next */
};

/* Returns why a function with this instruction cannot run where the program stands, or NULL. */
const char *step_decode(const uint8_t *code, size_t room, uint64_t address, struct step *step);
/* If the code is an entry of a PLT, the slot that it jumps through. Else 0. */
uint64_t plt_slot(const uint8_t *code, size_t room, uint64_t address);

#endif
