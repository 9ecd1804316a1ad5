/* SPDX-License-Identifier: MIT */
/* Writing seccomp filters, and installing them, mostly where the library cannot see it. */
#ifndef BYSYSCALL_TEST_FILTERS_H
#define BYSYSCALL_TEST_FILTERS_H

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "sys.h"

#define NUMBER_AT offsetof(struct seccomp_data, nr)
#define ARCH_AT offsetof(struct seccomp_data, arch)
#define ARGUMENT_AT(index) (offsetof(struct seccomp_data, args) + (index) * sizeof(__u64))

struct filter {
	unsigned short length;
	struct sock_filter code[BPF_MAXINSNS];
};

static inline void emit_jump(struct filter *filter, __u16 code, __u32 k, __u8 if_true,
			     __u8 if_false)
{
	filter->code[filter->length++] = (struct sock_filter){ code, if_true, if_false, k };
}

static inline void emit(struct filter *filter, __u16 code, __u32 k)
{
	emit_jump(filter, code, k, 0, 0);
}

static inline void emit_load(struct filter *filter, __u32 offset)
{
	emit(filter, BPF_LD | BPF_W | BPF_ABS, offset);
}

static inline void emit_return(struct filter *filter, __u32 action)
{
	emit(filter, BPF_RET | BPF_K, action);
}

/* Takes the action if the word that was last loaded has this value. */
static inline void emit_rule(struct filter *filter, __u32 value, __u32 action)
{
	emit_jump(filter, BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1);
	emit_return(filter, action);
}

static inline long install_inline(struct filter *filter, unsigned int flags)
{
	const struct sock_fprog program = { filter->length, filter->code };

	return sys(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

static inline int install_through_libc(struct filter *filter)
{
	return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		     &(struct sock_fprog){ filter->length, filter->code });
}

/* Allows every other call. */
static inline long install_rule(int number, __u32 action)
{
	struct filter filter = { 0 };

	emit_load(&filter, NUMBER_AT);
	emit_rule(&filter, number, action);
	emit_return(&filter, SECCOMP_RET_ALLOW);
	return install_inline(&filter, 0);
}

#endif
