/* SPDX-License-Identifier: MIT */
/* Changes of stack and TLS. */
#include "raw/context.h"
#include "raw/frame.h"

#define VECTOR_PARTS 0xe7 /* x87, SSE, AVX and AVX-512 */
#define DEFAULT_MXCSR 0x1f80

	.text

/* void context_call(context, function, argument) */
label context_call
	push %rbx
	mov %rsp, %rbx
	mov CONTEXT_STACK(%rdi), %rsp
	pushf
	cld
	rdfsbase %rax
	push %rax
	push %rdi
	push $DEFAULT_MXCSR
	mov CONTEXT_TLS(%rdi), %rax
	wrfsbase %rax
	mov %rdx, %rcx
	mov $VECTOR_PARTS, %eax
	xor %edx, %edx
	xsave64 CONTEXT_VECTORS(%rdi)
	/* The program may round otherwise, trap on exceptions, or have filled the x87 stack. */
	ldmxcsr (%rsp)
	fninit
	mov %rcx, %rdi
	call *%rsi
	pop %rdi
	pop %rdi
	mov $VECTOR_PARTS, %eax
	xor %edx, %edx
	xrstor64 CONTEXT_VECTORS(%rdi)
	pop %rax
	wrfsbase %rax
	popf
	mov %rbx, %rsp
	pop %rbx
	ret

/* void start_program(entry, stack, used): clears the stack from there up, as the kernel had it. */
label start_program
	mov %rdi, %r11
	mov %rsi, %rsp
	mov %rdx, %rdi
	mov %rsi, %rcx
	sub %rdx, %rcx
	xor %eax, %eax
	rep stosb
	.irp register, ebx, edx, esi, edi, ebp, r8d, r9d, r10d, r12d, r13d, r14d, r15d
	xor %\register, %\register
	.endr
	jmp *%r11

	.section .note.GNU-stack, "", @progbits
