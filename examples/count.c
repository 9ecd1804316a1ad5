// SPDX-License-Identifier: MIT
/*
 * A hook that counts syscalls. Each process prints its counts when it exits or execs.
 *
 *	bysyscall run --strict --hook ./count.so -- ls
 */
#include <bysyscall/hook.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static unsigned long *counts;

/* This calls nothing, so it takes the fast path. */
static enum bysyscall_verdict count(struct bysyscall_call *call)
{
	__atomic_add_fetch(&counts[(unsigned int)call->number], 1, __ATOMIC_RELAXED);
	return BYSYSCALL_PASS;
}

/* Many programs close stderr before they exit, so COUNT_FILE can name somewhere else. */
static enum bysyscall_verdict report(struct bysyscall_call *call)
{
	int fd = open(getenv("COUNT_FILE") ?: "/dev/tty", O_WRONLY | O_APPEND | O_CREAT, 0666);

	count(call);
	for (long number = 0; number < BYSYSCALL_NUMBERS; number++) {
		unsigned long calls = __atomic_exchange_n(&counts[number], 0, __ATOMIC_RELAXED);

		if (calls)
			dprintf(fd < 0 ? STDERR_FILENO : fd, "%8lu %s\n", calls,
				bysyscall_name(number) ?: "unknown");
	}
	close(fd);
	return BYSYSCALL_PASS;
}

int bysyscall_hook_init(void)
{
	size_t size = BYSYSCALL_NUMBERS * sizeof(*counts);

	/* A forked child starts from zero. */
	counts = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return madvise(counts, size, MADV_WIPEONFORK) ||
	       bysyscall_subscribe(BYSYSCALL_EVERY, count, NULL) ||
	       bysyscall_subscribe(SYS_exit_group, report, NULL) ||
	       bysyscall_subscribe(SYS_execve, report, NULL);
}
