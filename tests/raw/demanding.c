// SPDX-License-Identifier: MIT
/* Before unlinkat, uses STACK_KIB of stack and inexact arithmetic. It refuses if that goes well. */
#include <bysyscall/hook.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>

static enum bysyscall_verdict refuse(struct bysyscall_call *call)
{
	const size_t size = strtoul(getenv("STACK_KIB") ?: "1", NULL, 10) << 10;
	volatile char large[size];
	volatile double one = 1;
	volatile long double long_one = 1;

	for (size_t i = size; i; i -= 1024)
		large[i - 1] = EROFS;
	call->result = -large[size - 1];
	return one / 10 == 0.1 && long_one / 10 == 0.1L ? BYSYSCALL_ANSWER : BYSYSCALL_PASS;
}

int bysyscall_hook_init(void)
{
	return bysyscall_subscribe(SYS_unlinkat, refuse, NULL);
}
