/* SPDX-License-Identifier: MIT */
/*
 * All that differs between architectures in user space, apart from what
 * libbysyscall/raw/arch.h lists. An architecture supplies:
 *
 * arch_syscall()		a syscall that returns a negative error number
 * arch_syscall_if()		one that is made only if a word has a value, and else gives -EAGAIN.
 *				The two steps are a restartable sequence, if a field is given.
 * arch_can_reach_tls()		false if our variables cannot be in the task's TLS block
 * arch_stack_pointer()
 * arch_cmpxchg_local()		a compare-and-swap that is atomic against this thread's signals
 * arch_resume_at()		makes a signal handler's return call a function instead
 * ARCH_ARGUMENT_WORDS(X)	a name for each register that carries an integer argument
 * ARCH_LOADERS_FDCWD		AT_FDCWD in all 64 bits, as glibc's loader passes it
 * ARCH_O_LARGEFILE		the kernel's, which musl passes and glibc defines as zero
 * ARCH_LARGEST_PAGE
 * ARCH_AUDIT			what a seccomp filter calls this architecture
 * ARCH_VDSO_GETRANDOM		that function's name
 * ARCH_LAST_STAT_VERSION	up to which __xstat() gives the kernel's own struct stat
 * ARCH_HAS_STRICT		whether the raw runtime can take a trapped call
 * ARCH_COMPAT_FANOTIFY_MARK	that call's 32-bit number, where BPF takes it for a native one
 * ARCH_OLD_SYMBOLS(X)		the wrapped functions of which glibc has two; see io/wrapped.h
 * ARCH_VERSION_NODES		the same, for the I/O library's version script
 * ARCH_SYS_fork, _vfork, _dup2	these old syscalls' numbers, or distinct negative ones
 */
#ifndef BYSYSCALL_ARCH_H
#define BYSYSCALL_ARCH_H

#include <errno.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>

#if defined(__x86_64__) && !defined(__ILP32__)
#include "x86_64.h"
#elif defined(__aarch64__)
#include "aarch64.h"
#else
#error "bysyscall supports x86-64 and arm64"
#endif

#endif
