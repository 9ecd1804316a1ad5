/* SPDX-License-Identifier: MIT */
/* A syscall with all that the kernel keeps set beforehand, and read back afterwards. */
#ifndef BYSYSCALL_TEST_MACHINE_H
#define BYSYSCALL_TEST_MACHINE_H

#ifdef __x86_64__
#define FLAGS_FROM(bits) (((bits)&0xcd5) | 0x202) /* the arithmetic ones, and the direction */
#define HAS_WIDE_VECTORS __builtin_cpu_supports("avx")
/* mov $PROBE_SUM, %eax; syscall */
#define SUM_AS_BYTES ".byte 0xb8, 0xe8, 3, 0, 0, 0x0f, 0x05\n"
#define SUM_AS_STRING "\xb8\xe8\x03\0\0\x0f\x05"
#define JUMP "jmp"

struct machine {
	long arguments[6], red_zone[16], flags;
	char vectors[16][32];
};

/* long with_machine(number, in, out, avx): loads one, makes the syscall, and stores the other. */
__asm__(".text; .type with_machine, @function; with_machine: .cfi_startproc\n"
	"push %rbx; push %rbp; push %r12; push %r13\n"
	"mov %rsi, %rbx; mov %rdx, %rbp; mov %rcx, %r12; mov %rdi, %r13\n"
	".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15; movups 184+32*\\n(%rbx), %xmm\\n; .endr\n"
	"test %r12, %r12; jz 1f\n"
	".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15; vmovups 184+32*\\n(%rbx), %ymm\\n; .endr\n"
	"1: push 176(%rbx); popf\n"
	".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
	"mov 48+8*\\n(%rbx), %rax; mov %rax, -128+8*\\n(%rsp); .endr\n"
	"mov (%rbx), %rdi; mov 8(%rbx), %rsi; mov 16(%rbx), %rdx; mov 24(%rbx), %r10\n"
	"mov 32(%rbx), %r8; mov 40(%rbx), %r9; mov %r13, %rax; syscall\n"
	"mov %rdi, (%rbp); mov %rsi, 8(%rbp); mov %rdx, 16(%rbp); mov %r10, 24(%rbp)\n"
	"mov %r8, 32(%rbp); mov %r9, 40(%rbp)\n"
	".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
	"mov -128+8*\\n(%rsp), %rcx; mov %rcx, 48+8*\\n(%rbp); .endr\n"
	"pushf; pop 176(%rbp); cld\n"
	".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15; movups %xmm\\n, 184+32*\\n(%rbp); .endr\n"
	"test %r12, %r12; jz 2f\n"
	".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15; vmovups %ymm\\n, 184+32*\\n(%rbp); .endr\n"
	"2: pop %r13; pop %r12; pop %rbp; pop %rbx; ret; .cfi_endproc");
#else
#define FLAGS_FROM(bits) ((bits)&0xf0000000)
#define HAS_WIDE_VECTORS 0
/* mov x8, #PROBE_SUM; svc #0 */
#define SUM_AS_BYTES ".word 0xd2807d08, 0xd4000001\n"
#define SUM_AS_STRING "\x08\x7d\x80\xd2\x01\0\0\xd4"
#define JUMP "b"

struct machine {
	long arguments[31], flags; /* by register. x0 is left alone, and x8 is given its change. */
	char vectors[32][16];
};

#define KEPT "1,2,3,4,5,6,7,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30"
#define SAVED "19,20,21,22,23,24,25,26,27,28,29,30"
#define VECTORS \
	"0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"

__asm__(".text; .type with_machine, @function; with_machine: .cfi_startproc; sub sp, sp, 256\n"
	".irp n, " SAVED "; str x\\n, [sp, 8*\\n]; .endr\n"
	".irp n, 8,9,10,11,12,13,14,15; str d\\n, [sp, 8*\\n]; .endr\n"
	"str x2, [sp, 8]; str x0, [sp, 24]; mov x8, x0; mov x0, x1\n"
	".irp n, " VECTORS "; ldr q\\n, [x0, 256+16*\\n]; .endr\n"
	"ldr x1, [x0, 248]; msr nzcv, x1\n"
	".irp n, " KEPT "; ldr x\\n, [x0, 8*\\n]; .endr\n"
	"svc #0; str x0, [sp, 16]; ldr x0, [sp, 8]\n"
	".irp n, " KEPT "; str x\\n, [x0, 8*\\n]; .endr\n"
	"mrs x1, nzcv; str x1, [x0, 248]\n"
	".irp n, " VECTORS "; str q\\n, [x0, 256+16*\\n]; .endr\n"
	"ldr x1, [sp, 24]; sub x8, x8, x1; ldr x1, [x0, 64]; add x1, x1, x8; str x1, [x0, 64]\n"
	"ldr x0, [sp, 16]\n"
	".irp n, " SAVED "; ldr x\\n, [sp, 8*\\n]; .endr\n"
	".irp n, 8,9,10,11,12,13,14,15; ldr d\\n, [sp, 8*\\n]; .endr\n"
	"add sp, sp, 256; ret; .cfi_endproc");
#endif
long with_machine(long number, const struct machine *in, struct machine *out, long is_wide);

#endif
