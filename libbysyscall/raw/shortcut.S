/* SPDX-License-Identifier: MIT */
/*
 * read_id() for the stub of a site whose number is a constant. answers.c copies this, and fills in
 * the operand that ends at each label. It changes no flag and no memory, and only the registers
 * that a syscall does. So it needs no frame, and a signal can start it again.
 */
#include "frame.h"
#include "shortcut.h"

#define FAR 0x7fffffffffffffff

	.section .rodata

label shortcut
	rdfsbase %rcx
	mov $0, %eax
	crc32q %rcx, %rax
	lea (,%rax,8), %eax
	movzwl %ax, %eax
	movabs $FAR, %r11
label shortcut_states
	mov STATES_BUCKETS(%r11,%rax), %rax
	lea (%r11,%rax), %r11
	mov STATE_NOT_TLS(%r11), %rax
	lea 1(%rcx,%rax), %rcx
	jrcxz 1f
	jmp 3f

1:	mov STATE_KEY(%r11), %rax
	mov STATE_SLOT(%r11), %r11
	mov 0x7f(%r11), %ecx
label shortcut_field
	mov (%r11), %r11		/* the generation */
	not %rax
	lea 1(%rax,%r11), %r11
	movabs FAR, %rax
label shortcut_gate
	lea (%rax,%r11), %r11
	lea -1(%rcx), %eax
	jrcxz 3f
	mov %r11, %rcx
	jrcxz 2f
	jmp 3f
2:	.byte 0xe9			/* jmp */
	.long 0
label shortcut_resume

3:	mov $0, %eax
label shortcut_number
label shortcut_end

	.section .note.GNU-stack, "", @progbits
