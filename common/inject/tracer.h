/* SPDX-License-Identifier: MIT */
/* What follow.c prepares for inject.c. */
#ifndef BYSYSCALL_RAW_TRACER_H
#define BYSYSCALL_RAW_TRACER_H

#include "follow.h"

#define LOADER_SEGMENTS 8
#define INHERITED_AUXV 5

/* The top of the runtime's stack, as its loader expects it. */
struct boot {
	uint64_t argc, argv[3], envp[2];
	Elf64_auxv_t inherited[INHERITED_AUXV];
	Elf64_auxv_t headers, header_count, entry, random, plan_address, end;
	char loader[32], tunables[48];
	uint8_t random_bytes[16];
	struct plan plan;
};

/* One mapping, shared with the process that is about to exec. */
struct tracer {
	char stack[16384];
	int pid, target;
	/* Futex words. The kernel clears the second if the tracer dies. */
	int may_attach, attaching;
	bool is_attached;
	Elf64_Ehdr loader;
	Elf64_Phdr segments[LOADER_SEGMENTS];
	size_t segment_count;
	char fallback_message[512]; /* the line to print if the program cannot be patched after all
				     */
	size_t fallback_message_length;
	struct boot boot;
};

/* The tracer's main function. It shares the caller's TLS, so it must not call libc. */
int trace_exec(void *tracer);

#endif
