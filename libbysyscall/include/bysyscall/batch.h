/* SPDX-License-Identifier: MIT */
/*
 * Batching for programs that can be changed. Link with -lbysyscall-io; see libbysyscall(7).
 *
 * Between start and flush, this thread's write(), writev(), send() and sendmsg() calls on stream
 * sockets are copied to a queue, and return their full length for now. They leave together, and
 * never block. What each really returned is then in the results, in the order of the calls.
 *
 * Under a seccomp filter that may refuse what that takes, nothing is queued. Each call then goes to
 * the kernel and returns its real result, and the flush returns 0.
 */
#ifndef BYSYSCALL_BATCH_H
#define BYSYSCALL_BATCH_H

#include <stddef.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

struct bysyscall_result {
	int fd;
	size_t length; /* what the call asked for */
	/* Bytes sent, or -errno. After one that falls short, the socket's others get -ECANCELED. */
	ssize_t result;
};

/*
 * @results must last until the flush. Once it is full, calls fail with ENOBUFS. Returns 0, or -1
 * with errno set to EBUSY if a batch is open, to ENOMEM, or to ENOSYS if the program has a
 * glibc older than 2.34 and no libpthread.
 */
int bysyscall_batch_start(struct bysyscall_result *results, size_t room);

/* Sends what is queued, and ends the batch. Returns the number of results. */
size_t bysyscall_batch_flush(void);

#ifdef __cplusplus
}
#endif

#endif
