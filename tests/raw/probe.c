// SPDX-License-Identifier: MIT
#include <bysyscall/hook.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe.h"

#define PLAIN __attribute__((target("general-regs-only")))

static long reads;

static PLAIN enum bysyscall_verdict sum(struct bysyscall_call *call)
{
	const long *args = call->args;

	call->result = args[0] + args[1] + args[2] + args[3] + args[4] + args[5];
	return BYSYSCALL_ANSWER;
}

static enum bysyscall_verdict sum_by_libc(struct bysyscall_call *call)
{
	char large[32768], *text = malloc(sizeof(large));

	sum(call);
	snprintf(large, sizeof(large), "%2000.1f", (double)call->result);
	snprintf(text, sizeof(large), "%s", large);
	call->result = (long)strtod(text, NULL);
	free(text);
	/* Our own syscalls must not come back to us. */
	if (syscall(PROBE_SUM_BY_LIBC) != -1)
		abort();
	return BYSYSCALL_ANSWER;
}

static PLAIN enum bysyscall_verdict redirect(struct bysyscall_call *call)
{
	call->number = SYS_umask;
	call->args[0] = 027;
	call->args[5] = 0;
	return BYSYSCALL_PASS;
}

static PLAIN enum bysyscall_verdict pass(struct bysyscall_call *call)
{
	(void)call;
	return BYSYSCALL_PASS;
}

static PLAIN enum bysyscall_verdict tell_reads(struct bysyscall_call *call)
{
	call->result = __atomic_load_n(&reads, __ATOMIC_RELAXED);
	return BYSYSCALL_ANSWER;
}

static void count_read(struct bysyscall_call *call)
{
	(void)call;
	__atomic_add_fetch(&reads, 1, __ATOMIC_RELAXED);
}

static void double_result(struct bysyscall_call *call)
{
	free(malloc(call->number));
	call->result = (long)((double)call->result * 2.0);
}

int bysyscall_hook_init(void)
{
	return bysyscall_subscribe(PROBE_SUM, sum, NULL) ||
	       bysyscall_subscribe(PROBE_SUM_BY_LIBC, sum_by_libc, NULL) ||
	       bysyscall_subscribe(PROBE_REDIRECT, redirect, NULL) ||
	       bysyscall_subscribe(PROBE_READS, tell_reads, NULL) ||
	       bysyscall_subscribe(PROBE_DOUBLED, NULL, double_result) ||
	       bysyscall_subscribe(PROBE_PASSED, pass, NULL) ||
	       bysyscall_subscribe(SYS_read, NULL, count_read) ||
	       !bysyscall_subscribe(BYSYSCALL_NUMBERS, pass, NULL);
}
