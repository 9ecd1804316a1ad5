// SPDX-License-Identifier: MIT
/* What the runtime knows of itself. start.c calls the functions before there are any variables. */
#include "runtime.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's */
extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));

struct plan plan;
size_t page_size;
bool is_sandboxed, is_go;
struct range hook_code, vdso_code;

struct state *guesses[GUESSES];
uint16_t quick_ids[QUICK_NUMBERS];
bysyscall_before *quick_hooks[QUICK_NUMBERS];
int early_count;

uint8_t *own_address(uint64_t address)
{
	uintptr_t base = (uintptr_t)&__ehdr_start;

	__asm__("" : "+r"(base)); /* it is more than a header */
	return (uint8_t *)(base + address);
}

const Elf64_Phdr *own_segment(uint32_t type, uint32_t flags)
{
	const Elf64_Phdr *segment = (const void *)own_address(__ehdr_start.e_phoff);

	while (segment->p_type != type || (segment->p_flags & flags) != flags)
		segment++;
	return segment;
}

struct range own_code(void)
{
	const Elf64_Phdr *code = own_segment(PT_LOAD, PF_X);

	return (struct range){ own_address(code->p_vaddr),
			       own_address(code->p_vaddr + code->p_memsz) };
}
