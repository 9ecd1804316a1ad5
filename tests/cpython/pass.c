// SPDX-License-Identifier: MIT
/* A hook that runs before and after every call, and changes none. */
#include <bysyscall/hook.h>

/* No kernel has this syscall. driver.py makes it, to learn that both functions run. */
#define COUNT_CALLS 1000

static long returned;

static enum bysyscall_verdict before(struct bysyscall_call *call)
{
	if (call->number != COUNT_CALLS)
		return BYSYSCALL_PASS;
	call->result = __atomic_load_n(&returned, __ATOMIC_RELAXED);
	return BYSYSCALL_ANSWER;
}

static void after(struct bysyscall_call *call)
{
	(void)call;
	__atomic_add_fetch(&returned, 1, __ATOMIC_RELAXED);
}

int bysyscall_hook_init(void)
{
	return bysyscall_subscribe(BYSYSCALL_EVERY, before, after);
}
