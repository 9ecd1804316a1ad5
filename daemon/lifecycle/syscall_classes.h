/* SPDX-License-Identifier: MIT */
#ifndef BYSYSCALL_SYSCALL_CLASSES_H
#define BYSYSCALL_SYSCALL_CLASSES_H

#include "abi/control.h"

/* Tells the hooks which syscalls matter on this architecture. */
void classify_syscalls(__u32 classes[SYSCALL_CLASSES]);

#endif
