/* SPDX-License-Identifier: MIT */
/*
 * Between the program's registers and C. The stub has lowered the stack, saved x16 and x30, and put
 * the address of its exits in x30.
 *
 * registers.c knows what holds between each pair of labels, so change the two files together.
 */
#include <asm/unistd.h>

#include "raw/frame.h"

#define SIG_UNBLOCK 1
#define SIGINFO_SIZE 128

/* With stp and str, or ldp and ldr. */
.macro each_register pair, single
	\single	x8, [sp, #FRAME_SAVED]
	\pair	x0, x1, [sp, #FRAME_SAVED+8]
	\pair	x2, x3, [sp, #FRAME_SAVED+24]
	\pair	x4, x5, [sp, #FRAME_SAVED+40]
	\pair	x6, x7, [sp, #FRAME_OTHERS]
	\pair	x9, x10, [sp, #FRAME_OTHERS+16]
	\pair	x11, x12, [sp, #FRAME_OTHERS+32]
	\pair	x13, x14, [sp, #FRAME_OTHERS+48]
	\pair	x15, x17, [sp, #FRAME_OTHERS+64]
	\single	x18, [sp, #FRAME_OTHERS+80]
.endm

.macro each_argument pair, single
	\pair	x8, x0, [sp, #FRAME_CALL]
	\pair	x1, x2, [sp, #FRAME_CALL+16]
	\pair	x3, x4, [sp, #FRAME_CALL+32]
	\single	x5, [sp, #FRAME_CALL+48]
.endm

/* It changes only x16. */
.macro build_frame
	each_register stp, str
	each_argument stp, str
	mrs	x16, nzcv
	stp	x16, x30, [sp, #FRAME_FLAGS]
	ldr	x16, [x30, #STUB_SITE-STUB_EXITS]
	str	x16, [sp, #FRAME_SITE]
	str	xzr, [sp, #FRAME_DATA]
	str	xzr, [sp, #FRAME_BLOCKED]
.endm

.macro upcall name
	mov	x0, sp
	str	x0, [sp, #FRAME_SELF]
	bl	\name
.endm

	.text

	.balign	64
label raw_entry
	build_frame
label raw_framed
	upcall	take_token

	/* From here on the frame says all that is to happen. */
label raw_leaving
	str	xzr, [sp, #FRAME_SELF]
	ldr	x0, [sp, #FRAME_BLOCKED]
	cbnz	x0, .Lunblock
	ldp	x17, x16, [sp, #FRAME_SITE]
	cbz	x16, .Lperform
	ldp	x0, x30, [sp, #FRAME_FLAGS]
	cbz	x30, .Lhandler
	msr	nzcv, x0
	sub	x16, x16, x17
	add	x30, x30, x16, lsl #EXIT_SPACING_LOG
	each_register ldp, ldr
	br	x30

.Lhandler:
	each_register ldp, ldr
	ldr	x30, [sp, #FRAME_SCRATCH+8]
	add	sp, sp, #RED_ZONE+FRAME_SIZE
label raw_left
	br	x16

.Lunblock:
	mov	x8, #__NR_rt_sigprocmask
	mov	x0, #SIG_UNBLOCK
	add	x1, sp, #FRAME_BLOCKED
	mov	x2, #0
	mov	x3, #8
	svc	#0
label raw_unblocked
	str	xzr, [sp, #FRAME_BLOCKED]
	b	raw_leaving

.Lperform:
	each_argument ldp, ldr
	svc	#0
label raw_called
	str	x0, [sp, #FRAME_RESULT]
	upcall	finish
	b	raw_leaving

signal_framed:
	upcall	signal_arrived
	b	raw_leaving

/* For the sites of a hook's own libc, which runs with signals blocked. */
label raw_hooks_entry
	build_frame
	upcall	dispatch_hooks_call
	b	raw_leaving

/*
 * Every handler starts here, and so leaves no frame for an unwinder to trip on. x9 holds the
 * signals to unblock. The kernel sets the last two arguments only for SA_SIGINFO.
 */
label signal_entry
	mov	x9, #0
label signal_reentry
	sub	sp, sp, #RED_ZONE+FRAME_SIZE
label signal_lowered
	add	x1, sp, #RED_ZONE+FRAME_SIZE
	add	x2, x1, #SIGINFO_SIZE
	stp	x16, x30, [sp, #FRAME_SCRATCH]
	each_register stp, str
	stp	xzr, xzr, [sp, #FRAME_FLAGS]
	str	xzr, [sp, #FRAME_SITE]
	str	x9, [sp, #FRAME_BLOCKED]
	b	signal_framed

/* Takes the place of a handler. */
label signal_ignore
	ret

/* Unwinders know a signal frame by these very instructions. */
label raw_sigreturn
	mov	x8, #__NR_rt_sigreturn
	svc	#0
label raw_entry_end

/* This file is the lowest layer. These are all its calls upwards, which the C files override. */
	.irp name, take_token, dispatch_hooks_call, finish, signal_arrived
	.weak	\name
	.hidden	\name
\name:
	.endr
	brk	#0

	.section .note.GNU-stack, "", %progbits
