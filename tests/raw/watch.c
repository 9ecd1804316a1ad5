// SPDX-License-Identifier: MIT
/* Watches every result, so that every call is made from the runtime. Some use much stack. */
#include <bysyscall/hook.h>
#include <sys/syscall.h>

static void glance(struct bysyscall_call *call)
{
	(void)call;
}

static void scribble(struct bysyscall_call *call)
{
	volatile char large[16384];

	for (unsigned long i = 0; i < sizeof(large); i += 8)
		large[i] = (char)call->result;
}

int bysyscall_hook_init(void)
{
	return bysyscall_subscribe(BYSYSCALL_EVERY, 0, glance) ||
	       bysyscall_subscribe(SYS_write, 0, scribble) ||
	       bysyscall_subscribe(SYS_close, 0, scribble);
}
