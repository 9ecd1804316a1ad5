/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The daemon's options, and what they say about each syscall number. */
#ifndef BYSYSCALL_SETTINGS_BPF_H
#define BYSYSCALL_SETTINGS_BPF_H

#include "abi/control.h"
#include "kernel.h"

extern const volatile struct settings settings;

/* It hides its arguments, and stays the same from one daemon to the next. */
static __always_inline __u64 keyed_hash(__u64 first, __u64 second)
{
	return mix(mix(mix(first + settings.hash_key[0]) ^ second) ^ settings.hash_key[1]);
}

/*
 * The syscall's classes in both the 64-bit and the 32-bit table. Most syscalls have none in either,
 * so the caller rarely has to ask which table the task used.
 */
static __always_inline __u32 classes_of(const struct pt_regs *regs)
{
	return settings.syscall_classes[syscall_number(regs) % SYSCALL_CLASSES];
}

/* Picks from classes_of() the half for the table that the task used. */
static __always_inline __u32 class_for_task(const struct task_struct *task, __u32 classes)
{
	return in_compat_syscall(task) ? classes >> SYSCALL_COMPAT_SHIFT : (__u16)classes;
}

/* Of the syscall that the running task is in. */
static __always_inline __u32 current_class(struct task_struct *task)
{
	return class_for_task(task, classes_of(registers_of(task)));
}

#endif
