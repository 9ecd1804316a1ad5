/* SPDX-License-Identifier: MIT */
/* How long the library extrapolates CPU time. The profiler's estimates depend on it too. */
#ifndef BYSYSCALL_ANCHOR_LIFE_H
#define BYSYSCALL_ANCHOR_LIFE_H

#define MICROSECOND 1000ULL
#define MILLISECOND 1000000ULL

/*
 * We cannot see a hypervisor steal the CPU, so these bound the error. Asking about a whole process
 * can be slow, and is promised less.
 */
#define THREAD_ANCHOR_LIFE (100 * MICROSECOND)
#define PROCESS_ANCHOR_LIFE MILLISECOND

#endif
