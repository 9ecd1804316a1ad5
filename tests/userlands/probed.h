/* SPDX-License-Identifier: MIT */
/* What some of these libcs lack. A program that probes for one of them finds the library's. */
#ifndef BYSYSCALL_PROBED_H
#define BYSYSCALL_PROBED_H

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/uio.h>
#include <unistd.h>

#ifndef CLONE_NEWTIME
#define CLONE_NEWTIME 0x80
#endif

#ifndef TEMP_FAILURE_RETRY
#define TEMP_FAILURE_RETRY(call)                                   \
	({                                                         \
		long outcome;                                      \
		while ((outcome = (call)) == -1 && errno == EINTR) \
			;                                          \
		outcome;                                           \
	})
#endif

#define PROBED __attribute__((weak))

/* NOLINTBEGIN(readability-redundant-declaration): only with a new libc */
PROBED pid_t gettid(void);
PROBED int tgkill(pid_t process, pid_t thread, int signal);
PROBED int close_range(unsigned int first, unsigned int last, int flags);
PROBED void closefrom(int first);
PROBED int memfd_create(const char *name, unsigned int flags);
PROBED int execveat(int at, const char *path, char *const argv[], char *const envp[], int flags);
PROBED ssize_t preadv2(int fd, const struct iovec *parts, int count, off_t offset, int flags);
PROBED ssize_t pwritev2(int fd, const struct iovec *parts, int count, off_t offset, int flags);
PROBED int pthread_sigmask(int how, const sigset_t *set, sigset_t *old);
/* NOLINTEND(readability-redundant-declaration) */

#endif
