/* SPDX-License-Identifier: MIT */
/*
 * All that --raw and --hook need from an architecture. Its folder here supplies:
 *
 * machine.h	constants for C and assembly, the end of struct frame, and the inline functions
 *		below. common/inject/ has a header of the same kind, for the tracer.
 * entry.S	the ways in from a stub and from a signal, and the one way out
 * switch.S	changes of stack and TLS, and the stubs of a hook's imports; see context.h
 * stub.c	the code of a stub, and the jump to it; see stubs.h
 * registers.c	what a signal has interrupted; see interrupted.h
 * trap.c	calls that leave their stack behind, and the trap of --strict; see signals.h
 * scan/	finding and planning sites (scan/flow.h), and reading a hook's code (scan/step.h)
 *
 * The constants:
 *
 * SYSCALL_SIZE, JUMP_SIZE	of the instructions
 * STUB_REACH			how far a stub may be from its site
 * RED_ZONE			bytes below the stack pointer that are the program's
 * RETURN_ADDRESS_SIZE		what a call puts on the stack
 * ELF_MACHINE, RELOCATION_*	the file format's numbers
 * VDSO_PREFIX			of the vDSO's names
 *
 * The functions:
 *
 * current_tls()		the thread pointer
 * hash_of()			of an address, as entry.S has it if that uses guesses[]
 * signal_safe_or(), _and()	atomic against this thread's signals
 * tls_lay_out()		places a thread pointer, and so many bytes of variables, in a block
 * frame_set_result()
 * frame_is_called_from()	whether entry.S can have built what looks like a frame
 * give_go_a_tls()		for its first thread, and the clone() of each other
 * sync_code()			after instructions have been written
 */
#ifndef BYSYSCALL_RAW_ARCH_H
#define BYSYSCALL_RAW_ARCH_H

#ifdef __x86_64__
#include "x86_64/machine.h"
#else
#include "aarch64/machine.h"
#endif

#endif
