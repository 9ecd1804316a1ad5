/* SPDX-License-Identifier: MIT */
/*
 * Between the program's registers and C. A syscall clobbers %rcx and %r11, so they are ours.
 *
 * registers.c knows what holds between each pair of labels, so change the two files together.
 */
#include <asm/unistd.h>

#include "raw/frame.h"

#define SIG_UNBLOCK 1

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

/* pushf and popf would take longer than all the rest. */
.macro store_flags
	lahf
	seto %al
	mov %ax, FRAME_FLAGS(%rsp)
.endm

.macro load_flags
	movzwl FRAME_FLAGS(%rsp), %eax
	add $0x7f, %al			/* overflows if seto had set it */
	sahf
.endm

	.text

/* Stands in for the syscall instruction at %rcx. */
	.balign 64
label raw_entry
	lea -RED_ZONE-FRAME_SIZE(%rsp), %rsp
label raw_lowered
	mov %rax, FRAME_SAVED(%rsp)
	mov %rcx, FRAME_SITE(%rsp)
	mov %rdx, FRAME_SAVED+24(%rsp)
label raw_saved
	store_flags
label raw_flagged
	mov FRAME_SAVED(%rsp), %rax
	cmp $QUICK_NUMBERS, %rax
	jae .Lgeneral
	lea quick_ids(%rip), %rcx
	movzwl (%rcx,%rax,2), %eax
	test %eax, %eax
	jz .Lgeneral

	/*
	 * read_id(), for the state that last had this stack pointer. Finding it by the thread pointer
	 * would take twice as long, since the processor overlaps nothing that depends on rdfsbase.
	 */
	xor %ecx, %ecx
	crc32q %rsp, %rcx
	and $GUESSES-1, %ecx
	lea guesses(%rip), %rdx
	mov (%rdx,%rcx,8), %r11
	test %r11, %r11
	jz .Lgeneral
	cmpl $0, early_count(%rip)
	jne .Lgeneral
	rdfsbase %rdx
	cmp STATE_TLS(%r11), %rdx
	jne .Lgeneral
	mov STATE_KEY(%r11), %rdx
	sub %r11, %rdx
	mov STATE_SLOT(%r11), %r11
	movzbl %ah, %ecx
	add process_address(%rip), %rcx
	movzbl %al, %eax
	mov (%r11,%rax), %eax
	sub (%r11), %rdx
	cmp (%rcx), %rdx
	jne .Lgeneral
	lea -1(%rax), %r11d
	test %eax, %eax
	jz .Lgeneral
	mov FRAME_SITE(%rsp), %rcx
	mov FRAME_SAVED+24(%rsp), %rdx
	add $SYSCALL_SIZE, %rcx
	load_flags
	mov %r11, %rax
	lea RED_ZONE+FRAME_SIZE(%rsp), %rsp
label raw_answered
	jmp *%rcx

	.balign 32
.Lgeneral:
	mov FRAME_SAVED(%rsp), %rax
	mov FRAME_SAVED+24(%rsp), %rdx
	mov %rax, FRAME_CALL(%rsp)
	store_args FRAME_SAVED
	store_args FRAME_CALL
	movq $0, FRAME_DATA(%rsp)
	movq $0, FRAME_BLOCKED(%rsp)
label raw_framed
	mov %rsp, FRAME_SELF(%rsp)
	cmpl $0, early_count(%rip)
	jne .Ladopt
.Ladopted:
	mov %rsp, %rdi
	cmp $QUICK_NUMBERS, %rax
	jae .Ldispatch
	lea quick_hooks(%rip), %rcx
	mov (%rcx,%rax,8), %rcx
	test %rcx, %rcx
	jz .Ldispatch

	/* Nobody but this hook cares about the call, and it is fast. */
	call *%rcx
	mov FRAME_SITE(%rsp), %rcx
	test %eax, %eax
	jnz .Lanswered
	mov FRAME_SAVED(%rsp), %rax
	load_args FRAME_SAVED
	.set at, 0
	.irp register, rax, rdi, rsi, rdx, r10, r8, r9
	cmp FRAME_CALL+at(%rsp), %\register
	jne .Lchanged
	.set at, at+8
	.endr
	mov %rcx, FRAME_RESUME(%rsp)

	/* From here on the frame says all that is to happen. */
label raw_leaving
	movq $0, FRAME_SELF(%rsp)
	cmpq $0, FRAME_BLOCKED(%rsp)
	jne .Lunblock
	mov FRAME_RESUME(%rsp), %rcx
	test %rcx, %rcx
	jz .Lperform
	xor %r11d, %r11d
	load_flags
	mov FRAME_SAVED(%rsp), %rax
	lea RED_ZONE+FRAME_SIZE(%rsp), %rsp
label raw_left
	jmp *%rcx

.Lunblock:
	mov $__NR_rt_sigprocmask, %eax
	mov $SIG_UNBLOCK, %edi
	lea FRAME_BLOCKED(%rsp), %rsi
	xor %edx, %edx
	mov $8, %r10d
	syscall
label raw_unblocked
	movq $0, FRAME_BLOCKED(%rsp)
.Lleave:
	load_args FRAME_SAVED
	jmp raw_leaving

.Lperform:
	mov FRAME_CALL(%rsp), %rax
	load_args FRAME_CALL
	syscall
label raw_called
	mov %rax, FRAME_RESULT(%rsp)
	mov %rsp, FRAME_SELF(%rsp)
	mov %rsp, %rdi
	call finish
	jmp .Lleave

.Lanswered:
	add $SYSCALL_SIZE, %rcx
	mov FRAME_RESULT(%rsp), %rax
	mov %rcx, FRAME_RESUME(%rsp)
	mov %rax, FRAME_SAVED(%rsp)
	load_args FRAME_SAVED
	jmp raw_leaving

.Lchanged:
	mov %rsp, %rdi
	call dispatch_passed
	jmp .Lleave

.Ladopt:
	mov %r11, FRAME_RESUME(%rsp)
	mov %rsp, %rdi
	call adopt_early_signals
	mov FRAME_RESUME(%rsp), %r11
	mov FRAME_SAVED(%rsp), %rax
	jmp .Ladopted

.Ldispatch:
	mov %r11, %rsi
	call dispatch
	jmp .Lleave

label signal_framed
	mov %rsp, FRAME_SELF(%rsp)
	mov %rsp, %rdi
	call signal_arrived
	jmp .Lleave

label clone_framed
	mov %rsp, FRAME_SELF(%rsp)
	mov %rsp, %rdi
	call task_started
	jmp .Lleave

/* For the sites of a hook's own libc, which runs with signals blocked. */
label raw_hooks_entry
	lea -RED_ZONE-FRAME_SIZE(%rsp), %rsp
	mov %rax, FRAME_SAVED(%rsp)
	mov %rax, FRAME_CALL(%rsp)
	mov %rcx, FRAME_SITE(%rsp)
	store_args FRAME_SAVED
	store_args FRAME_CALL
	store_flags
	movq $0, FRAME_BLOCKED(%rsp)
	mov %rsp, %rdi
	call dispatch_hooks_call
	jmp .Lleave

/*
 * Every handler starts here, and so leaves no frame for an unwinder to trip on. %rax holds the
 * signals to unblock, and the kernel has cleared it.
 */
label signal_entry
	lea -RED_ZONE-FRAME_SIZE(%rsp), %rsp
label signal_lowered
	store_args FRAME_SAVED
	mov %rax, FRAME_BLOCKED(%rsp)
	jmp signal_framed

/* Takes the place of a handler. A shadow stack demands the return. */
label signal_ignore
	ret

/* Unwinders know a signal frame by these very bytes. */
label raw_sigreturn
	mov $__NR_rt_sigreturn, %rax
label raw_sigreturning
	syscall
	ud2

/* Calls that leave the stack behind are made here, if new tasks are followed. Each serves one site. */
	.balign TRAMPOLINE_SIZE
label clone_trampolines
	.set index, 0
	.rept TRAMPOLINES
	syscall
	mov clone_returns+8*index(%rip), %r11
	jmp after_clone
	.balign TRAMPOLINE_SIZE
	.set index, index+1
	.endr

after_clone:
	mov %rax, %rcx
	jrcxz 1f
	jmp *%r11
1:	lea -RED_ZONE-FRAME_SIZE(%rsp), %rsp
	mov %rax, FRAME_SAVED(%rsp)
	store_args FRAME_SAVED
	store_flags
	mov %r11, FRAME_RESUME(%rsp)
	movq $0, FRAME_BLOCKED(%rsp)
	jmp clone_framed
label raw_entry_end

/* This file is the lowest layer. These are all its calls upwards, which the C files override. */
	.irp upcall, dispatch, dispatch_passed, finish, adopt_early_signals, signal_arrived, \
		task_started, dispatch_hooks_call
	.weak \upcall
	.hidden \upcall
\upcall:
	.endr
	ud2

	.bss
	.balign 64
label clone_returns
	.zero 8*TRAMPOLINES

	.section .note.GNU-stack, "", @progbits
