/* SPDX-License-Identifier: MIT */
/* Changes of stack and TLS. */
#include "raw/context.h"

#define VECTOR_PARTS 0xe7 /* x87, SSE, AVX and AVX-512 */
#define DEFAULT_MXCSR 0x1f80
#define SAVED_FLAGS (CONTEXT_STACK - 16)
#define SAVED_TLS (CONTEXT_STACK - 8)

	.text

/* These two change only %rax and %rdx. */
label context_enter
	pushf
	pop SAVED_FLAGS(%rdi)
	cld
	rdfsbase %rax
	mov %rax, SAVED_TLS(%rdi)
	mov CONTEXT_TLS(%rdi), %rax
	wrfsbase %rax
	mov $VECTOR_PARTS, %eax
	xor %edx, %edx
	xsave64 CONTEXT_SAVED(%rdi)
	/* The program may round otherwise, trap on exceptions, or have filled the x87 stack. */
	push $DEFAULT_MXCSR
	ldmxcsr (%rsp)
	pop %rax
	fninit
	ret

label context_leave
	mov $VECTOR_PARTS, %eax
	xor %edx, %edx
	xrstor64 CONTEXT_SAVED(%rdi)
	mov SAVED_TLS(%rdi), %rax
	wrfsbase %rax
	push SAVED_FLAGS(%rdi)
	popf
	ret

/* void context_call(context, function, argument) */
label context_call
	mov %rsp, %rax
	mov CONTEXT_STACK(%rdi), %rsp
	push %rax
	push %rdi
	mov %rdx, %rcx
	call context_enter
	mov %rcx, %rdi
	call *%rsi
	pop %rdi
	call context_leave
	pop %rsp
	ret

/* Each leaves its index in %r11. As for any call through a PLT, that and %r10 are ours. */
	.balign IMPORT_STUB_SIZE
label import_stubs
	.set index, 0
	.rept MOST_IMPORTS
	mov $16*index, %r11d
	jmp call_import
	.balign IMPORT_STUB_SIZE
	.set index, index+1
	.endr

call_import:
	lea import_targets(%rip), %r10
	add %r10, %r11
	cmpb $0, is_on_programs_stack(%rip)
	jne 1f
	jmp *(%r11)
1:	cmpq $0, 8(%r11)
	je 2f
	jmp *8(%r11)

2:	.irp register, rax, rdi, rsi, rdx, rcx, r8, r9, r11
	push %\register
	.endr
	call context_enter_late
	mov %rax, %r10
	.irp register, r11, r9, r8, rcx, rdx, rsi, rdi, rax
	pop %\register
	.endr
	/* The caller's frame may hold arguments. */
	xchg %r10, %rsp
	push %r10
	push %r10
	.set at, MOST_HOOK_STACK
	.rept MOST_HOOK_STACK/8
	push at(%r10)
	.set at, at-8
	.endr
	call *(%r11)
	mov MOST_HOOK_STACK(%rsp), %rsp
	movb $1, is_on_programs_stack(%rip)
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

	.weak context_enter_late
	.hidden context_enter_late
context_enter_late:
	ud2

	.bss
	.balign 16
label import_targets
	.zero 16*MOST_IMPORTS
label is_on_programs_stack
	.zero 1

	.section .note.GNU-stack, "", @progbits
