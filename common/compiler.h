/* SPDX-License-Identifier: MIT */
/* Attributes, and accesses to memory that other threads or signal handlers share. */
#ifndef BYSYSCALL_COMPILER_H
#define BYSYSCALL_COMPILER_H

#include <stddef.h>

#define EXPORT __attribute__((visibility("default")))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
/* For large variables. The link keeps them apart, so that the rest share one page with .data. */
#define OWN_PAGES __attribute__((section(".bss.pages")))
#define SMALLEST_PAGE 4096UL
#define HASH_FACTOR 0x9e3779b97f4a7c15 /* Fibonacci hashing */
#define likely(x) __builtin_expect(!!(x), 1)

#define LOAD(x) __atomic_load_n(&(x), __ATOMIC_RELAXED)
#define STORE(x, value) __atomic_store_n(&(x), value, __ATOMIC_RELAXED)

/* Keeps this thread's accesses in order, as its own signal handlers see them. */
#define signal_fence() __atomic_signal_fence(__ATOMIC_SEQ_CST)

#endif
