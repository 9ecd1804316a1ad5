/* SPDX-License-Identifier: MIT */
/* Between the runtime and the host: a dynamic program that gives a hook its libc. */
#ifndef BYSYSCALL_RAW_HOST_H
#define BYSYSCALL_RAW_HOST_H

#include <bysyscall/hook.h>
#include <stdint.h>

/* The key of a struct host in the host's auxiliary vector. Any change here needs a new one. */
#define AT_HOST 0xb75ca13

struct opened_hook {
	uintptr_t base;
	int (*init)(void);
	const char *error; /* if there is no init */
};

struct host {
	/* From the runtime. */
	int (*subscribe)(long number, bysyscall_before *before, bysyscall_after *after);
	int (*on_new_task)(bysyscall_new_task *function);
	long *(*thread_word)(void);
	/* From the host, once its libc has started. */
	uintptr_t tls, stack, libc_base;
	const char *libc;
	struct opened_hook (*open)(const char *path, char **environment);
};

#endif
