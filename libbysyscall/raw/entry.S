/* SPDX-License-Identifier: MIT */
/* Between the program's registers and C. A syscall clobbers %rcx and %r11, so they are ours. */
#include <asm/unistd.h>

#include "frame.h"

.macro label name
	.globl \name
	.hidden \name
\name:
.endm

.macro store_args at
	mov %rdi, \at+8(%rsp)
	mov %rsi, \at+16(%rsp)
	mov %rdx, \at+24(%rsp)
	mov %r10, \at+32(%rsp)
	mov %r8, \at+40(%rsp)
	mov %r9, \at+48(%rsp)
.endm

.macro load_args at
	mov \at+8(%rsp), %rdi
	mov \at+16(%rsp), %rsi
	mov \at+24(%rsp), %rdx
	mov \at+32(%rsp), %r10
	mov \at+40(%rsp), %r8
	mov \at+48(%rsp), %r9
.endm

/* From what lahf and seto left in %ax. popf would take longer than all the rest. */
.macro restore_flags
	add $0x7f, %al			/* overflows if seto had set it */
	sahf
.endm

	.text

/* Stands in for the syscall instruction at %rcx. */
	.balign 64
label raw_entry
	lea -RED_ZONE-FRAME_SIZE(%rsp), %rsp
	mov %rax, FRAME_SAVED(%rsp)
	mov %rcx, FRAME_SITE(%rsp)
	mov %rdx, FRAME_SAVED+24(%rsp)
	mov %rax, %r11
	lahf
	seto %al
	cmp $QUICK_NUMBERS, %r11
	jae .Lgeneral
	lea quick_ids(%rip), %rcx
	movzwl (%rcx,%r11,2), %r11d
	test %r11d, %r11d
	jz .Lgeneral

	/* read_id(), for the state that last used this part of a stack. */
	mov %rsp, %rcx
	shr $GUESS_SHIFT, %rcx
	imul $GOLDEN_RATIO, %ecx
	shr $32-GUESS_BITS, %ecx
	lea guesses(%rip), %rdx
	mov (%rdx,%rcx,8), %rcx
	test %rcx, %rcx
	jz .Lgeneral
	rdfsbase %rdx
	cmp STATE_TLS(%rcx), %rdx
	jne .Lgeneral
	mov STATE_KEY(%rcx), %rdx
	mov STATE_SLOT(%rcx), %rcx
	mov %r11d, FRAME_RESULT(%rsp)
	movzbl %r11b, %r11d
	mov (%rcx,%r11), %r11d
	sub (%rcx), %rdx
	movzbl FRAME_RESULT+1(%rsp), %ecx
	add process(%rip), %rcx
	cmp (%rcx), %rdx
	jne .Lgeneral
	sub $1, %r11d
	jc .Lgeneral
	mov FRAME_SITE(%rsp), %rcx
	mov FRAME_SAVED+24(%rsp), %rdx
	add $SYSCALL_SIZE, %rcx
	restore_flags
	mov %r11, %rax
	lea RED_ZONE+FRAME_SIZE(%rsp), %rsp
	jmp *%rcx

	.balign 32
.Lgeneral:
	movzwl %ax, %eax
	mov %eax, FRAME_FLAGS(%rsp)	/* and not masked */
	mov FRAME_SAVED(%rsp), %rax
	mov FRAME_SAVED+24(%rsp), %rdx
	mov %rax, FRAME_CALL(%rsp)
	store_args FRAME_SAVED
	store_args FRAME_CALL
	mov %rsp, %rdi
	cmp $QUICK_NUMBERS, %rax
	jae .Ldispatch
	lea quick_hooks(%rip), %rcx
	mov (%rcx,%rax,8), %rcx
	test %rcx, %rcx
	jz .Ldispatch

	/* Nobody but this hook cares about the call, and it does not need the runtime context. */
	call *%rcx
	mov FRAME_SITE(%rsp), %rcx
	test %eax, %eax
	jz .Lpassed
	add $SYSCALL_SIZE, %rcx
	movzwl FRAME_FLAGS(%rsp), %eax
	restore_flags
	mov FRAME_RESULT(%rsp), %rax
	load_args FRAME_SAVED
	lea RED_ZONE+FRAME_SIZE(%rsp), %rsp
	jmp *%rcx

.Lpassed:
	mov FRAME_SAVED(%rsp), %r11
	load_args FRAME_SAVED
	.set at, 0
	.irp register, r11, rdi, rsi, rdx, r10, r8, r9
	cmp FRAME_CALL+at(%rsp), %\register
	jne .Lchanged
	.set at, at+8
	.endr
	movzwl FRAME_FLAGS(%rsp), %eax
	restore_flags
	mov %r11, %rax
	lea RED_ZONE+FRAME_SIZE(%rsp), %rsp
	jmp *%rcx

.Lchanged:
	mov %rsp, %rdi
	call dispatch_passed
	jmp 1f
.Ldispatch:
	call dispatch
1:	cmpb $0, FRAME_MASKED(%rsp)
	jne 4f
2:	mov FRAME_RESUME(%rsp), %rcx
	test %rcx, %rcx
	jz 3f
.Lreturn:
	movzwl FRAME_FLAGS(%rsp), %eax
	restore_flags
	mov FRAME_SAVED(%rsp), %rax
	load_args FRAME_SAVED
	lea RED_ZONE+FRAME_SIZE(%rsp), %rsp
	jmp *%rcx

	/* Signals mostly arrive at these three labels. There, signals.c can hide this frame. */
3:	mov FRAME_CALL(%rsp), %rax
	load_args FRAME_CALL
label raw_calling
	syscall
label raw_called
	mov %rax, FRAME_RESULT(%rsp)
	mov %rsp, %rdi
	call finish
	jmp 1b

4:	movb $0, FRAME_MASKED(%rsp)
	mov $__NR_rt_sigprocmask, %eax
	mov $2, %edi			/* SIG_SETMASK */
	lea FRAME_MASK(%rsp), %rsi
	xor %edx, %edx
	mov $8, %r10d
	syscall
label raw_unmasked
	jmp 2b

/* Under --strict, calls that leave the stack behind are made here. Each gate serves one site. */
	.balign CLONE_GATE_SIZE
label clone_gates
	.set gate, 0
	.rept CLONE_GATES
	syscall
	mov clone_returns+8*gate(%rip), %r11
	jmp after_clone
	.balign CLONE_GATE_SIZE
	.set gate, gate+1
	.endr

after_clone:
	mov %rax, %rcx
	jrcxz 1f
	jmp *%r11
1:	lea -RED_ZONE-FRAME_SIZE(%rsp), %rsp
	mov %rax, FRAME_SAVED(%rsp)
	store_args FRAME_SAVED
	lahf
	seto %al
	mov %eax, FRAME_FLAGS(%rsp)
	mov %r11, FRAME_RESUME(%rsp)
	call strict_arm
	mov FRAME_RESUME(%rsp), %rcx
	jmp .Lreturn

label raw_sigreturn
	mov $__NR_rt_sigreturn, %rax
	syscall
	ud2

/* Jumps to the program's handler, and so leaves no frame for its unwinder to trip on. */
label signal_entry
	push %rdi
	push %rsi
	push %rdx
	call signal_arrived
	mov %rax, %r11
	pop %rdx
	pop %rsi
	pop %rdi
	xor %eax, %eax
	test %r11, %r11
	jz 1f
	jmp *%r11
1:	lea 8(%rsp), %rsp
	jmp raw_sigreturn

/* void context_switch(function, argument): calls it on our stack, with our TLS. Needs the lock. */
label context_switch
	push %rbx
	mov %rsp, %rbx
	mov context_stack(%rip), %rsp
	pushf
	cld
	rdfsbase %rax
	push %rax
	mov %rax, program_tls(%rip)
	mov context_tls(%rip), %rax
	wrfsbase %rax
	mov $0xe7, %eax			/* x87, SSE, AVX and AVX-512 */
	xor %edx, %edx
	xsave64 vector_state(%rip)
	xchg %rdi, %rsi
	call *%rsi
	mov $0xe7, %eax
	xor %edx, %edx
	xrstor64 vector_state(%rip)
	pop %rax
	wrfsbase %rax
	popf
	mov %rbx, %rsp
	pop %rbx
	ret

/* void context_leave(entry, stack): starts the program as the kernel would have. */
label context_leave
	and $-16, %rsp
	mov %rsp, context_stack(%rip)
	mov %rsi, %rsp
	mov %rdi, %r11
	xor %eax, %eax
	wrfsbase %rax
	.irp register, ebx, ecx, edx, esi, edi, ebp, r8d, r9d, r10d, r12d, r13d, r14d, r15d
	xor %\register, %\register
	.endr
	jmp *%r11

	.bss
	.balign 64
vector_state:
	.space 4096

	.section .note.GNU-stack, "", @progbits
