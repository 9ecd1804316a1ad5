/* SPDX-License-Identifier: MIT */
/* See ../arch.h. */
#ifndef BYSYSCALL_RAW_MACHINE_H
#define BYSYSCALL_RAW_MACHINE_H

#define SYSCALL_SIZE 4
#define JUMP_SIZE 4
#define STUB_REACH (120L << 20)
#define RED_ZONE 32 /* Go keeps its frame pointer there, and what it gives a new thread */
#define RETURN_ADDRESS_SIZE 0

#define ELF_MACHINE EM_AARCH64
#define RELOCATION_RELATIVE R_AARCH64_RELATIVE
#define RELOCATION_ABSOLUTE R_AARCH64_ABS64
#define RELOCATION_GLOBAL R_AARCH64_GLOB_DAT
#define RELOCATION_JUMP_SLOT R_AARCH64_JUMP_SLOT
#define VDSO_PREFIX "__kernel_"

#define SVC 0xd4000001

/*
 * A syscall frees no register, so only a branch in the stub can lead back to the site. A stub has
 * an exit for each place where a frame may resume: at the site, after it, and at this, which passes
 * the call and brings a new task back in. stub.c has the code.
 */
#define RESUME_AND_FOLLOW (2 * SYSCALL_SIZE)
#define STUB_EXITS 24
#define EXIT_SPACING_LOG 2 /* times the distance from the site */
#define STUB_SITE 88
#define STUB_SIZE 112

/* The kernel ignores the top of the number's register, so these go there when a call starts again.
 */
#define TOKEN_SHIFT 48
#define TOKEN_PASSED 0x7061UL  /* by the hook already */
#define TOKEN_STARTED 0x7374UL /* it has been made, and this is the task that it has started */

#define FRAME_FLAGS 168
#define FRAME_OTHERS 184
#define FRAME_SCRATCH 272
#define FRAME_SIZE 288

#ifndef __ASSEMBLER__
#include <bysyscall/hook.h>
#include <linux/sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "compiler.h"

/* With the arguments and the number, all the registers that C may change. */
struct machine_frame {
	uint64_t flags;
	const uint8_t *exits; /* of its stub. NULL for a signal, which resumes at any address. */
	uint64_t x6_x7[2], x9_to_x15[7], x17_x18[2];
	uint64_t x16, x30; /* which the stub saves */
};

#define frame_set_result(frame, result) ((frame)->args[0] = (result))
#define frame_is_called_from(frame, code) true

static ALWAYS_INLINE uintptr_t current_tls(void)
{
	uintptr_t base;

	__asm__ volatile("mrs %0, tpidr_el0" : "=r"(base));
	return base;
}

static ALWAYS_INLINE uint64_t hash_of(uintptr_t address)
{
	return address * HASH_FACTOR >> 32;
}

/* NOLINTBEGIN(readability-non-const-parameter): they are written */
static ALWAYS_INLINE void signal_safe_or(uint64_t *word, uint64_t bits)
{
	__atomic_or_fetch(word, bits, __ATOMIC_RELAXED);
	signal_fence();
}

static ALWAYS_INLINE void signal_safe_and(uint64_t *word, uint64_t bits)
{
	signal_fence();
	__atomic_and_fetch(word, bits, __ATOMIC_RELAXED);
}
/* NOLINTEND(readability-non-const-parameter) */

/* The variables follow the pointer, after two words. */
static inline uintptr_t tls_lay_out(void **middle, size_t size, size_t alignment, char **variables)
{
	(void)size;
	*variables = (char *)middle + (alignment > 16 ? alignment : 16);
	return (uintptr_t)middle;
}

/*
 * Without cgo, Go neither sets nor reads the thread pointer, by which we and the daemon tell
 * threads apart. So each gets an address that no other has. With @clone NULL, it is for this
 * thread.
 */
static inline void give_go_a_tls(struct bysyscall_call *clone)
{
	if (!clone) {
		__asm__ volatile("msr tpidr_el0, %0" : : "r"(__builtin_frame_address(0)));
	} else if ((clone->args[0] & (CLONE_THREAD | CLONE_SETTLS)) == CLONE_THREAD) {
		clone->args[0] |= CLONE_SETTLS;
		clone->args[3] = clone->args[1];
	}
}

static inline void sync_code(const void *start, const void *end)
{
	__builtin___clear_cache((char *)start, (char *)end);
}
#endif

#endif
