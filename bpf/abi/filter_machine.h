/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Runs a seccomp filter on a call, one instruction at a time. A result that depends on
 * something unknown counts as a refusal. Both the daemon and the library use this.
 */
#ifndef BYSYSCALL_FILTER_MACHINE_H
#define BYSYSCALL_FILTER_MACHINE_H

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>

#include "connect.h"

/* The scratch words come first. */
enum {
	ACCUMULATOR = BPF_MEMWORDS,
	INDEX,
	MACHINE_WORDS
};

enum verdict {
	VERDICT_PENDING,
	VERDICT_ALLOW,
	VERDICT_REFUSE
};

/* Each word holds 32 bits, or is this. */
#define UNKNOWN_WORD (1ULL << 32)

struct machine {
	struct call_pattern call;
	__u32 arch;
	__u32 next; /* the position of the instruction */
	struct sock_filter instruction;
	__u64 words[MACHINE_WORDS];
};

static inline __u64 machine_load(const struct machine *machine, __u32 offset)
{
	const __u32 first = __builtin_offsetof(struct seccomp_data, args);

	if (offset == __builtin_offsetof(struct seccomp_data, nr))
		return (__u32)machine->call.number;
	if (offset == __builtin_offsetof(struct seccomp_data, arch))
		return machine->arch;
	for (__u32 i = 0; i < KNOWN_ARGUMENTS; i++) {
		const __s64 argument = machine->call.args[i];

		/* Both architectures put the low half first. */
		if (argument != ANY && offset / sizeof(__u64) == first / sizeof(__u64) + i)
			return (__u32)(offset % sizeof(__u64) ? argument >> 32 : argument);
	}
	return UNKNOWN_WORD;
}

static inline __u64 machine_calculate(__u16 operation, __u32 a, __u32 b)
{
	switch (operation) {
	case BPF_ADD:
		return a + b;
	case BPF_SUB:
		return a - b;
	case BPF_MUL:
		return (__u32)(a * b);
	case BPF_DIV:
		return b ? a / b : UNKNOWN_WORD;
	case BPF_AND:
		return a & b;
	case BPF_OR:
		return a | b;
	case BPF_XOR:
		return a ^ b;
	case BPF_LSH:
		return b < 32 ? a << b : UNKNOWN_WORD;
	case BPF_RSH:
		return b < 32 ? a >> b : UNKNOWN_WORD;
	case BPF_NEG:
		return -a;
	default:
		return UNKNOWN_WORD;
	}
}

static inline bool machine_compare(__u16 operation, __u32 a, __u32 b)
{
	switch (operation) {
	case BPF_JEQ:
		return a == b;
	case BPF_JGT:
		return a > b;
	case BPF_JGE:
		return a >= b;
	default:
		return a & b;
	}
}

static inline __u64 machine_fetch(const struct machine *machine, __u16 code, __u32 k)
{
	switch (BPF_MODE(code)) {
	case BPF_ABS:
		return machine_load(machine, k);
	case BPF_LEN:
		return sizeof(struct seccomp_data);
	case BPF_IMM:
		return k;
	default:
		return machine->words[k % BPF_MEMWORDS];
	}
}

/* The kernel has checked the instruction. A fresh machine has zeroes in its words. */
static inline enum verdict machine_step(struct machine *machine)
{
	const struct sock_filter it = machine->instruction;
	__u64 *a = &machine->words[ACCUMULATOR], *x = &machine->words[INDEX];
	const __u64 operand = BPF_SRC(it.code) == BPF_X ? *x : it.k;
	const bool is_known = !((*a | operand) & UNKNOWN_WORD);

	machine->next++;
	switch (BPF_CLASS(it.code)) {
	case BPF_LD:
		*a = machine_fetch(machine, it.code, it.k);
		break;
	case BPF_LDX:
		*x = machine_fetch(machine, it.code, it.k);
		break;
	case BPF_ST:
	case BPF_STX:
		machine->words[it.k % BPF_MEMWORDS] = BPF_CLASS(it.code) == BPF_ST ? *a : *x;
		break;
	case BPF_ALU:
		/* A division by zero ends the filter, and kills. */
		if (BPF_OP(it.code) == BPF_DIV && !(__u32)operand)
			return VERDICT_REFUSE;
		*a = is_known ? machine_calculate(BPF_OP(it.code), *a, operand) : UNKNOWN_WORD;
		break;
	case BPF_JMP:
		if (BPF_OP(it.code) == BPF_JA)
			machine->next += it.k;
		else if (is_known)
			machine->next +=
				machine_compare(BPF_OP(it.code), *a, operand) ? it.jt : it.jf;
		else
			return VERDICT_REFUSE;
		break;
	case BPF_RET:
		/* An unknown word is zero here, which kills. */
		return ((BPF_RVAL(it.code) == BPF_A ? (__u32)*a : it.k) &
			SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ALLOW
			       ? VERDICT_ALLOW
			       : VERDICT_REFUSE;
	default:
		if (BPF_MISCOP(it.code) == BPF_TAX)
			*x = *a;
		else
			*a = *x;
	}
	return VERDICT_PENDING;
}

#endif
