/* SPDX-License-Identifier: MIT */
/* How long the library extrapolates CPU time. The profiler's estimates depend on it too. */
#ifndef BYSYSCALL_SAMPLE_LIFE_H
#define BYSYSCALL_SAMPLE_LIFE_H

#define MICROSECOND 1000ULL
#define MILLISECOND 1000000ULL

/*
 * A sample is an answer from the kernel that the library extrapolates from. We cannot see a
 * hypervisor steal the CPU, so a sample's life bounds the error. A process's sample lives longer,
 * because asking the kernel about a whole process can be slow.
 */
#define THREAD_SAMPLE_LIFE (100 * MICROSECOND)
#define PROCESS_SAMPLE_LIFE MILLISECOND

#endif
