// SPDX-License-Identifier: MIT
/*
 * A hook that fails chosen syscalls, to test how a program copes. The error is EIO unless named.
 *
 *	FAIL=write=ENOSPC,fsync bysyscall run --hook ./fail.so -- myprogram
 */
#include <bysyscall/hook.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int errors[BYSYSCALL_NUMBERS];

static enum bysyscall_verdict refuse(struct bysyscall_call *call)
{
	call->result = -errors[(unsigned int)call->number];
	return BYSYSCALL_ANSWER;
}

static int error_named(const char *name)
{
	for (int error = 1; error <= EHWPOISON; error++)
		if (!strcasecmp(name, strerrorname_np(error) ?: "-"))
			return error;
	return 0;
}

int bysyscall_hook_init(void)
{
	char *list = getenv("FAIL");

	for (char *item = list ? strtok(list, ", ") : NULL; item; item = strtok(NULL, ", ")) {
		const char *name = strsep(&item, "=");
		long number = bysyscall_number(name);

		if (number < 0 || !(errors[number] = item ? error_named(item) : EIO))
			return fprintf(stderr, "FAIL: unknown %s\n",
				       number < 0 ? "syscall" : "error");
		bysyscall_subscribe(number, refuse, NULL);
	}
	return 0;
}
