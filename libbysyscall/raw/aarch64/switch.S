/* SPDX-License-Identifier: MIT */
/* Changes of stack and TLS. */
#include "raw/context.h"

#define SAVED_CONTROL 512
#define SAVED_TLS 528

/* A syscall keeps only these 128 bits of each SVE register, too. */
.macro each_vector pair
	.set at, 0
	.irp registers, "q0,q1", "q2,q3", "q4,q5", "q6,q7", "q8,q9", "q10,q11", "q12,q13", "q14,q15", \
		"q16,q17", "q18,q19", "q20,q21", "q22,q23", "q24,q25", "q26,q27", "q28,q29", "q30,q31"
	\pair	\registers, [x0, #CONTEXT_SAVED+at]
	.set at, at+32
	.endr
.endm

	.text

/* These two change only x9 and x10. */
label context_enter
	each_vector stp
	mrs	x9, fpcr
	str	x9, [x0, #SAVED_CONTROL]
	mrs	x9, fpsr
	str	x9, [x0, #SAVED_CONTROL+8]
	mrs	x9, tpidr_el0
	str	x9, [x0, #SAVED_TLS]
	/* The program may round otherwise, or trap on exceptions. */
	msr	fpcr, xzr
	ldr	x10, [x0, #CONTEXT_TLS]
	msr	tpidr_el0, x10
	ret

label context_leave
	each_vector ldp
	ldr	x9, [x0, #SAVED_CONTROL]
	msr	fpcr, x9
	ldr	x9, [x0, #SAVED_CONTROL+8]
	msr	fpsr, x9
	ldr	x9, [x0, #SAVED_TLS]
	msr	tpidr_el0, x9
	ret

/* void context_call(context, function, argument) */
label context_call
	mov	x9, sp
	ldr	x10, [x0, #CONTEXT_STACK]
	mov	sp, x10
	stp	x9, x30, [sp, #-32]!
	str	x0, [sp, #16]
	bl	context_enter
	mov	x0, x2
	blr	x1
	ldr	x0, [sp, #16]
	bl	context_leave
	ldp	x9, x30, [sp]
	mov	sp, x9
	ret

/* Each leaves its index in x17. As for any call through a PLT, x9 to x17 are ours. */
	.balign	IMPORT_STUB_SIZE
label import_stubs
	.set index, 0
	.rept MOST_IMPORTS
	mov	x17, #index
	b	call_import
	.balign	IMPORT_STUB_SIZE
	.set index, index+1
	.endr

call_import:
	adrp	x16, import_targets
	add	x16, x16, :lo12:import_targets
	add	x17, x16, x17, lsl #4
	ldp	x16, x17, [x17]
	adrp	x9, is_on_programs_stack
	ldrb	w9, [x9, :lo12:is_on_programs_stack]
	cbnz	w9, 1f
	br	x16
1:	cbz	x17, 2f
	br	x17

2:	stp	x16, x30, [sp, #-96]!
	stp	x0, x1, [sp, #16]
	stp	x2, x3, [sp, #32]
	stp	x4, x5, [sp, #48]
	stp	x6, x7, [sp, #64]
	str	x8, [sp, #80]
	bl	context_enter_late
	mov	x10, x0
	ldp	x0, x1, [sp, #16]
	ldp	x2, x3, [sp, #32]
	ldp	x4, x5, [sp, #48]
	ldp	x6, x7, [sp, #64]
	ldr	x8, [sp, #80]
	ldp	x16, x30, [sp], #96
	/* The caller's frame may hold arguments. */
	mov	x9, sp
	sub	sp, x10, #MOST_HOOK_STACK+16
	stp	x9, x30, [sp, #MOST_HOOK_STACK]
	.set at, 0
	.rept MOST_HOOK_STACK/16
	ldp	x10, x11, [x9, #at]
	stp	x10, x11, [sp, #at]
	.set at, at+16
	.endr
	blr	x16
	ldp	x9, x30, [sp, #MOST_HOOK_STACK]
	mov	sp, x9
	mov	w10, #1
	adrp	x9, is_on_programs_stack
	strb	w10, [x9, :lo12:is_on_programs_stack]
	ret

/* void start_program(entry, stack, used): clears the stack from there up, as the kernel had it. */
label start_program
	mov	x16, x0
	mov	sp, x1
	b	2f
1:	str	xzr, [x2], #8
2:	cmp	x2, x1
	b.lo	1b
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 17, 18, 19, 20, 21, 22, 23, 24, 25, \
		26, 27, 28, 29, 30
	mov	x\n, #0
	.endr
	br	x16

	.weak	context_enter_late
	.hidden	context_enter_late
context_enter_late:
	brk	#0

	.bss
	.balign	16
label import_targets
	.zero	16*MOST_IMPORTS
label is_on_programs_stack
	.zero	1

	.section .note.GNU-stack, "", %progbits
