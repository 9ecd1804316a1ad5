/* SPDX-License-Identifier: MIT */
#ifndef BYSYSCALL_ARCH_X86_64_H
#define BYSYSCALL_ARCH_X86_64_H

static inline long arch_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	register long r10 __asm__("r10") = d;
	register long r8 __asm__("r8") = e;
	register long r9 __asm__("r9") = f;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
}

/* NOLINTBEGIN(readability-non-const-parameter): the assembly writes it */
static inline long arch_syscall_if(const unsigned int *word, unsigned int expected,
				   unsigned long *rseq_cs, long number, long a, long b, long c,
				   long d, long e, long f)
{
	register long r10 __asm__("r10") = d;
	register long r8 __asm__("r8") = e;
	register long r9 __asm__("r9") = f;

	__asm__ volatile(
		"	.pushsection .data.rel.ro, \"aw\"\n"
		"	.balign	32\n"
		"5:	.quad	0, 1f, 2f - 1f, 3f\n"
		"	.popsection\n"
		"	lea	5b(%%rip), %%rcx\n"
		"	mov	%%rcx, %[cs]\n"
		"1:	cmp	%[expected], %[word]\n"
		"	jne	3f\n"
		"	syscall\n"
		"2:	jmp	4f\n"
		"	ud1	0x53053053(%%rip), %%edi\n" /* libc's signature */
		"3:	mov	%[error], %%rax\n"
		"4:"
		: "+a"(number), [cs] "=m"(*rseq_cs)
		: "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8),
		  "r"(r9), [word] "m"(*word), [expected] "r"(expected), [error] "i"(-EAGAIN)
		: "rcx", "r11", "cc", "memory");
	return number;
}
/* NOLINTEND(readability-non-const-parameter) */

/* A block begins with its own address. Our variables lie below it, in whatever is there. */
static inline bool arch_can_reach_tls(void)
{
	bool has_address;

	__asm__("cmpq $0, %%fs:0" : "=@ccne"(has_address));
	return has_address;
}

static inline unsigned long arch_stack_pointer(void)
{
	unsigned long sp;

	__asm__("mov %%rsp, %0" : "=r"(sp));
	return sp;
}

/* Returns what @word held. One instruction needs no lock prefix to keep a handler out. */
static inline unsigned long arch_cmpxchg_local(unsigned long *word, unsigned long expected,
					       unsigned long wanted)
{
	__asm__ volatile("cmpxchgq %2, %1" : "+a"(expected), "+m"(*word) : "r"(wanted) : "cc");
	return expected;
}

/* Below the red zone, and aligned as after a call. */
static inline void arch_resume_at(ucontext_t *context, void (*function)(void))
{
	greg_t *registers = context->uc_mcontext.gregs;

	registers[REG_RIP] = (greg_t)function;
	registers[REG_RSP] = ((registers[REG_RSP] - 128) & -16) - 8;
}

#define ARCH_ARGUMENT_WORDS(X) X(a), X(b), X(c), X(d), X(e), X(f)
#define ARCH_LOADERS_FDCWD 0xffffff9cL
#define ARCH_O_LARGEFILE 0100000
#define ARCH_LARGEST_PAGE 4096
#define ARCH_AUDIT AUDIT_ARCH_X86_64
#define ARCH_VDSO_GETRANDOM "__vdso_getrandom"
#define ARCH_LAST_STAT_VERSION 1
#define ARCH_HAS_STRICT 1
#define ARCH_COMPAT_FANOTIFY_MARK (-1)

#define ARCH_SYS_fork SYS_fork
#define ARCH_SYS_vfork SYS_vfork
#define ARCH_SYS_dup2 SYS_dup2

/* clang-format off */
#define ARCH_OLD_SYMBOLS(X) \
	X(pthread_cond_wait,		GLIBC_2.3.2,	GLIBC_2.2.5) \
	X(pthread_cond_timedwait,	GLIBC_2.3.2,	GLIBC_2.2.5) \
	X(posix_spawn,			GLIBC_2.15,	GLIBC_2.2.5) \
	X(posix_spawnp,			GLIBC_2.15,	GLIBC_2.2.5) \
	X(lio_listio,			GLIBC_2.34,	GLIBC_2.4) \
	X(lio_listio64,			GLIBC_2.34,	GLIBC_2.4) \
	X(quick_exit,			GLIBC_2.24,	GLIBC_2.10)

#define ARCH_VERSION_NODES \
	GLIBC_2.2.5 { }; \
	GLIBC_2.3.2 { pthread_cond_wait; pthread_cond_timedwait; }; \
	GLIBC_2.4 { }; \
	GLIBC_2.10 { }; \
	GLIBC_2.15 { posix_spawn; posix_spawnp; }; \
	GLIBC_2.24 { quick_exit; }; \
	GLIBC_2.34 { lio_listio; lio_listio64; };
/* clang-format on */

#endif
