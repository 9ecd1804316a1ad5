/* SPDX-License-Identifier: MIT */
/* How long the library extrapolates CPU time. The profiler's estimates depend on it too. */
#ifndef BYSYSCALL_ANCHOR_LIFE_H
#define BYSYSCALL_ANCHOR_LIFE_H

#define MICROSECOND 1000ULL
#define MILLISECOND 1000000ULL

/*
 * An anchor is an answer from the kernel that the library extrapolates from. We cannot see a
 * hypervisor steal the CPU, so an anchor's life bounds the error. A process's anchor lives longer,
 * because asking the kernel about a whole process can be slow.
 */
#define THREAD_ANCHOR_LIFE (100 * MICROSECOND)
#define PROCESS_ANCHOR_LIFE MILLISECOND

#endif
