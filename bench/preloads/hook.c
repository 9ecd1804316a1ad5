// SPDX-License-Identifier: MIT
/* Answers getpid, directly, by way of libc or with libc on a branch not taken, and passes getuid
 * through. */
#include <bysyscall/hook.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>

static enum bysyscall_verdict answer(struct bysyscall_call *call)
{
	call->result = 1;
	return BYSYSCALL_ANSWER;
}

static enum bysyscall_verdict answer_by_libc(struct bysyscall_call *call)
{
	call->result = random();
	return BYSYSCALL_ANSWER;
}

static enum bysyscall_verdict answer_or_complain(struct bysyscall_call *call)
{
	if (call->number != SYS_getpid)
		puts("that is not getpid");
	return answer(call);
}

static enum bysyscall_verdict pass(struct bysyscall_call *call)
{
	(void)call;
	return BYSYSCALL_PASS;
}

int bysyscall_hook_init(void)
{
	bysyscall_before *const chosen = getenv("USE_LIBC")    ? answer_by_libc
					 : getenv("NAME_LIBC") ? answer_or_complain
							       : answer;

	return bysyscall_subscribe(SYS_getpid, chosen, NULL) ||
	       bysyscall_subscribe(SYS_getuid, pass, NULL);
}
