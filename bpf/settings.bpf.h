/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#ifndef BYSYSCALL_SETTINGS_BPF_H
#define BYSYSCALL_SETTINGS_BPF_H

#include "control.h"
#include "kernel.h"

extern const volatile struct settings settings;

/* In both syscall tables, so that most callers need not ask which one the task used. */
static __always_inline __u32 classes_of(const struct pt_regs *regs)
{
	return settings.syscall_classes[syscall_number(regs) % SYSCALL_CLASSES];
}

static __always_inline __u32 own_class(const struct task_struct *task, __u32 classes)
{
	return in_compat_syscall(task) ? classes >> SYSCALL_COMPAT_SHIFT : classes;
}

#endif
