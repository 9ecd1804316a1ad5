/* SPDX-License-Identifier: MIT */
/*
 * A syscall instruction that is written at run time, so that only --strict sees it. Unlike
 * generated code, it has unwind information.
 */
#ifndef BYSYSCALL_TEST_LATE_SITE_H
#define BYSYSCALL_TEST_LATE_SITE_H

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#ifdef __x86_64__
#define LATE_PAGE "4096"
#define LATE_CODE                                                                         \
	"mov %rdi, %rax; mov %rsi, %rdi; mov %rdx, %rsi; mov %rcx, %rdx; mov %r8, %r10\n" \
	"late_site: ud2; ret\n"
#define LATE_SYSCALL "\x0f\x05"
#else
#define LATE_PAGE "65536"
#define LATE_CODE \
	"mov x8, x0; mov x0, x1; mov x1, x2; mov x2, x3; mov x3, x4; late_site: nop; ret\n"
#define LATE_SYSCALL "\x01\0\0\xd4"
#endif

__asm__(".pushsection .text; .balign " LATE_PAGE "; .type late_syscall, @function\n"
	"late_syscall: .cfi_startproc\n" LATE_CODE ".cfi_endproc; .balign " LATE_PAGE
	"; .popsection");
__attribute__((visibility("hidden"))) long late_syscall(long number, long a, long b, long c,
							long d);
__attribute__((visibility("hidden"))) extern char late_site[];

static inline void write_late_site(void)
{
	if (mprotect((void *)late_syscall, 4096, PROT_READ | PROT_WRITE))
		abort();
	memcpy(late_site, LATE_SYSCALL, sizeof(LATE_SYSCALL) - 1);
	__builtin___clear_cache(late_site, late_site + sizeof(LATE_SYSCALL));
	if (mprotect((void *)late_syscall, 4096, PROT_READ | PROT_EXEC))
		abort();
}

#endif
