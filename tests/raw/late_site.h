/* SPDX-License-Identifier: MIT */
/*
 * A syscall instruction that is written at run time, so that only --strict sees it. Unlike
 * generated code, it has unwind information.
 */
#ifndef BYSYSCALL_TEST_LATE_SITE_H
#define BYSYSCALL_TEST_LATE_SITE_H

#include <stdlib.h>
#include <sys/mman.h>

__asm__(".pushsection .text; .balign 4096; .type late_syscall, @function\n"
	"late_syscall: .cfi_startproc\n"
	"mov %rdi, %rax; mov %rsi, %rdi; mov %rdx, %rsi; mov %rcx, %rdx; mov %r8, %r10\n"
	"late_site: ud2; ret\n"
	".cfi_endproc; .balign 4096; .popsection");
long late_syscall(long number, long a, long b, long c, long d);
extern char late_site[];

static inline void write_late_site(void)
{
	if (mprotect((void *)late_syscall, 4096, PROT_READ | PROT_WRITE))
		abort();
	late_site[1] = 0x05;
	if (mprotect((void *)late_syscall, 4096, PROT_READ | PROT_EXEC))
		abort();
}

#endif
