/* SPDX-License-Identifier: MIT */
/*
 * Syscall hooks, for `bysyscall run --hook ./myhook.so -- CMD`. See libbysyscall(7).
 *
 *	cc -O2 -shared -fPIC -mgeneral-regs-only myhook.c -o myhook.so
 *
 * A hook has a libc of its own, so it cannot re-enter itself or meet the program's locks, and the
 * descriptors that it opens are its own. Functions that may call libc, or that use vector registers
 * or much stack, run one at a time. Others are called directly, in a few nanoseconds, from any
 * thread or signal handler: they need atomics.
 */
#ifndef BYSYSCALL_HOOK_H
#define BYSYSCALL_HOOK_H

#ifdef __cplusplus
extern "C" {
#endif

/* Syscall numbers are below this. */
#define BYSYSCALL_NUMBERS 1024
#define BYSYSCALL_EVERY (-1L)

struct bysyscall_call {
	long number;
	long args[6];
	long result; /* as the kernel gives it: an error is -errno */
	long data;   /* the hook's own, from before to after. It starts as zero. */
};

enum bysyscall_verdict {
	BYSYSCALL_PASS,	 /* make the call, with its number and arguments as they are now */
	BYSYSCALL_ANSWER /* do not make it: the result has been set */
};

typedef enum bysyscall_verdict bysyscall_before(struct bysyscall_call *call);

/* Sees the result of a call that was passed, and may change it. */
typedef void bysyscall_after(struct bysyscall_call *call);

typedef void bysyscall_new_task(void);

/* The hook defines this. It runs before the program does, after each exec. Nonzero is failure. */
__attribute__((visibility("default"))) int bysyscall_hook_init(void);

#pragma GCC visibility push(default)

/*
 * Subscribes to one number, or to BYSYSCALL_EVERY, in place of any earlier subscription. Either
 * function may be NULL. Returns 0, or -1 for a bad number or outside bysyscall_hook_init().
 */
int bysyscall_subscribe(long number, bysyscall_before *before, bysyscall_after *after);

/*
 * Has @function called in each new thread and child process, before that runs. It may use libc.
 * Returns 0, or -1 outside bysyscall_hook_init().
 */
int bysyscall_on_new_task(bysyscall_new_task *function);

/* A word of the calling thread's. It is zero in a new thread or child. A fast function may ask. */
long *bysyscall_thread_word(void);

/* Such as "openat". These return NULL and -1 for what they do not know. */
const char *bysyscall_name(long number);
long bysyscall_number(const char *name);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
