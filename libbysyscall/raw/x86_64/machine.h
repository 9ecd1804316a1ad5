/* SPDX-License-Identifier: MIT */
/* See ../arch.h. */
#ifndef BYSYSCALL_RAW_MACHINE_H
#define BYSYSCALL_RAW_MACHINE_H

#define SYSCALL_SIZE 2
#define JUMP_SIZE 5
#define SHORT_JUMP_SIZE 2
#define STUB_REACH (1L << 30)
#define RED_ZONE 128
#define RETURN_ADDRESS_SIZE 8

#define ELF_MACHINE EM_X86_64
#define RELOCATION_RELATIVE R_X86_64_RELATIVE
#define RELOCATION_ABSOLUTE R_X86_64_64
#define RELOCATION_GLOBAL R_X86_64_GLOB_DAT
#define RELOCATION_JUMP_SLOT R_X86_64_JUMP_SLOT
#define VDSO_PREFIX "__vdso_"

#define TRAMPOLINES 64
#define TRAMPOLINE_SIZE 16

#define FRAME_FLAGS 168
#define FRAME_SIZE 176

#ifndef __ASSEMBLER__
#include <bysyscall/hook.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "compiler.h"

struct machine_frame {
	uint16_t flags; /* from lahf and seto */
};

/* The result takes the number's register. */
#define frame_set_result(frame, result) ((frame)->number = (result))
#define frame_is_called_from(frame, code) is_within(((void **)(frame))[-1], code)

static ALWAYS_INLINE uintptr_t current_tls(void)
{
	uintptr_t base;

	__asm__ volatile("rdfsbase %0" : "=r"(base));
	return base;
}

static ALWAYS_INLINE uint64_t hash_of(uintptr_t address)
{
	uint64_t hash = 0;

	__asm__("crc32q %1, %0" : "+r"(hash) : "r"(address));
	return hash;
}

/* NOLINTBEGIN(readability-non-const-parameter): the assembly writes them */
static ALWAYS_INLINE void signal_safe_or(uint64_t *word, uint64_t bits)
{
	__asm__ volatile("orq %1, %0" : "+m"(*word) : "re"(bits) : "cc", "memory");
}

static ALWAYS_INLINE void signal_safe_and(uint64_t *word, uint64_t bits)
{
	__asm__ volatile("andq %1, %0" : "+m"(*word) : "re"(bits) : "cc", "memory");
}
/* NOLINTEND(readability-non-const-parameter) */

/* The variables come before the pointer, which leads to itself, and to the stack protector's
 * canary. */
static inline uintptr_t tls_lay_out(void **middle, size_t size, size_t alignment, char **variables)
{
	*variables = (char *)middle - ((size + alignment - 1) & -alignment);
	*middle = middle;
	return (uintptr_t)middle;
}

/* Go sets one itself. */
static inline void give_go_a_tls(struct bysyscall_call *clone)
{
	(void)clone;
}

static inline void sync_code(const void *start, const void *end)
{
	(void)start;
	(void)end;
}
#endif

#endif
