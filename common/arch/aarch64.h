/* SPDX-License-Identifier: MIT */
#ifndef BYSYSCALL_ARCH_AARCH64_H
#define BYSYSCALL_ARCH_AARCH64_H

static inline long arch_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	register long x8 __asm__("x8") = number;
	register long x0 __asm__("x0") = a;
	register long x1 __asm__("x1") = b;
	register long x2 __asm__("x2") = c;
	register long x3 __asm__("x3") = d;
	register long x4 __asm__("x4") = e;
	register long x5 __asm__("x5") = f;

	__asm__ volatile("svc #0"
			 : "+r"(x0)
			 : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
			 : "memory");
	return x0;
}

/* NOLINTBEGIN(readability-non-const-parameter): the assembly writes it */
static inline long arch_syscall_if(const unsigned int *word, unsigned int expected,
				   unsigned long *rseq_cs, long number, long a, long b, long c,
				   long d, long e, long f)
{
	register long x8 __asm__("x8") = number;
	register long x0 __asm__("x0") = a;
	register long x1 __asm__("x1") = b;
	register long x2 __asm__("x2") = c;
	register long x3 __asm__("x3") = d;
	register long x4 __asm__("x4") = e;
	register long x5 __asm__("x5") = f;

	__asm__ volatile(
		"	.pushsection .data.rel.ro, \"aw\"\n"
		"	.balign	32\n"
		"5:	.quad	0, 1f, 2f - 1f, 3f\n"
		"	.popsection\n"
		"	adrp	x9, 5b\n"
		"	add	x9, x9, :lo12:5b\n"
		"	str	x9, %[cs]\n"
		"1:	ldr	w9, %[word]\n"
		"	cmp	w9, %w[expected]\n"
		"	b.ne	3f\n"
		"	svc	#0\n"
		"2:	b	4f\n"
		"	.inst	0xd428bc00\n" /* libc's signature */
		"3:	mov	x0, %[error]\n"
		"4:"
		: "+r"(x0), [cs] "=Q"(*rseq_cs)
		: "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4),
		  "r"(x5), [word] "Q"(*word), [expected] "r"(expected), [error] "i"(-EAGAIN)
		: "x9", "cc", "memory");
	return x0;
}
/* NOLINTEND(readability-non-const-parameter) */

/* Our variables lie inside the block. */
static inline bool arch_can_reach_tls(void)
{
	return __builtin_thread_pointer();
}

static inline unsigned long arch_stack_pointer(void)
{
	unsigned long sp;

	__asm__("mov %0, sp" : "=r"(sp));
	return sp;
}

/* Returns what @word held. The return from a handler makes the exclusive store fail. */
static inline unsigned long arch_cmpxchg_local(unsigned long *word, unsigned long expected,
					       unsigned long wanted)
{
	unsigned long seen;
	unsigned int failed;

	__asm__ volatile("1:	ldxr	%0, %2\n"
			 "	cmp	%0, %3\n"
			 "	b.ne	2f\n"
			 "	stxr	%w1, %4, %2\n"
			 "	cbnz	%w1, 1b\n"
			 "2:"
			 : "=&r"(seen), "=&r"(failed), "+Q"(*word)
			 : "r"(expected), "r"(wanted)
			 : "cc");
	return seen;
}

static inline void arch_resume_at(ucontext_t *context, void (*function)(void))
{
	context->uc_mcontext.pc = (unsigned long)function;
}

#define ARCH_ARGUMENT_WORDS(X) X(a), X(b), X(c), X(d), X(e), X(f), X(g), X(h)
#define ARCH_LOADERS_FDCWD (-100L)
#define ARCH_O_LARGEFILE 0400000
#define ARCH_LARGEST_PAGE 65536
#define ARCH_AUDIT AUDIT_ARCH_AARCH64
#define ARCH_VDSO_GETRANDOM "__kernel_getrandom"
#define ARCH_LAST_STAT_VERSION 0
#define ARCH_HAS_STRICT 0
#define ARCH_COMPAT_FANOTIFY_MARK 368 /* no 64-bit call has the number */

/* clang-format off */
#define ARCH_OLD_SYMBOLS(X) X(quick_exit, GLIBC_2.24, GLIBC_2.17)
#define ARCH_VERSION_NODES GLIBC_2.17 { }; GLIBC_2.24 { quick_exit; };
/* clang-format on */

#define ARCH_SYS_fork (-1)
#define ARCH_SYS_vfork (-2)
#define ARCH_SYS_dup2 (-3)

#endif
