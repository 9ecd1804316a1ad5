// SPDX-License-Identifier: MIT
/* Answers getpid, directly or by way of libc, and passes getuid through. */
#include <bysyscall/hook.h>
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

static enum bysyscall_verdict pass(struct bysyscall_call *call)
{
	(void)call;
	return BYSYSCALL_PASS;
}

int bysyscall_hook_init(void)
{
	return bysyscall_subscribe(SYS_getpid, getenv("USE_LIBC") ? answer_by_libc : answer,
				   NULL) ||
	       bysyscall_subscribe(SYS_getuid, pass, NULL);
}
