// SPDX-License-Identifier: MIT
/*
 * Refuses unlinkat, makes PROBE_SUM return 42, and passes a few other calls on. GUARD says with
 * which kind of function: "fast" (the default), "after" or "slow".
 */
#include <bysyscall/hook.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "probe.h"

static enum bysyscall_verdict refuse(struct bysyscall_call *call)
{
	call->result = -EROFS;
	return BYSYSCALL_ANSWER;
}

static enum bysyscall_verdict answer(struct bysyscall_call *call)
{
	call->result = 42;
	return BYSYSCALL_ANSWER;
}

static enum bysyscall_verdict pass(struct bysyscall_call *call)
{
	(void)call;
	return BYSYSCALL_PASS;
}

/* The sum is right only if this runs exactly once. */
static void amend(struct bysyscall_call *call)
{
	if (call->number == PROBE_SUM)
		call->result += ENOSYS + 42;
}

static void use_libc(void)
{
	if (strtol("1", NULL, 10) != 1)
		abort();
}

static enum bysyscall_verdict decide_slowly(struct bysyscall_call *call)
{
	use_libc();
	return call->number == SYS_unlinkat ? refuse(call) : pass(call);
}

static void amend_slowly(struct bysyscall_call *call)
{
	use_libc();
	amend(call);
}

int bysyscall_hook_init(void)
{
	static const long passed[] = { SYS_read, SYS_getppid, PROBE_SUM };
	const char *style = getenv("GUARD") ?: "fast";
	int slow = !strcmp(style, "slow"), after = !strcmp(style, "after");
	int error = bysyscall_subscribe(SYS_unlinkat, slow ? decide_slowly : refuse, NULL);

	for (size_t i = 0; i < sizeof(passed) / sizeof(*passed); i++) {
		if (slow)
			error |= bysyscall_subscribe(passed[i], decide_slowly, amend_slowly);
		else if (after)
			error |= bysyscall_subscribe(passed[i], NULL, amend);
		else
			error |= bysyscall_subscribe(passed[i],
						     passed[i] == PROBE_SUM ? answer : pass, NULL);
	}
	return error;
}
