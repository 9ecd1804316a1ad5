// SPDX-License-Identifier: MIT
/* Calls that we do not serve, but must hear of first. */
#include <errno.h>
#include <linux/close_range.h>
#include <stdio.h>

#include "io.h"

void descriptor_closing(long fd)
{
	file_closing(fd);
	socket_closing(fd);
}

static void descriptors_closing(unsigned int first, unsigned int last, long flags)
{
	unsigned int limit =
		sockets_limit() > WATCHABLE_DESCRIPTORS ? sockets_limit() : WATCHABLE_DESCRIPTORS;

	for (unsigned int fd = first; fd <= last && fd < limit && !(flags & CLOSE_RANGE_CLOEXEC);
	     fd++)
		descriptor_closing(fd);
}

static int stream_descriptor(long stream)
{
	int saved_errno = errno, fd = stream ? fileno_unlocked((FILE *)stream) : -1;

	errno = saved_errno;
	return fd;
}

/* A program that calls by number gets no help with that socket, and no surprise. */
void io_before_syscall(int number, long a, long b, long c)
{
	if (!LOAD(io_modes))
		return;
	switch (number) {
	case SYS_close:
		return descriptor_closing(a);
	case SYS_close_range:
		return descriptors_closing(a, b, c);
	case SYS_rt_sigprocmask:
		return mask_changing(a, b);
	case SYS_rt_sigaction:
		return handler_escaping(a);
	case SYS_exit_group:
		return process_ending();
	case SYS_clone:
	case SYS_clone3:
	case SYS_execve:
	case SYS_execveat:
		return process_sharing(false);
	case SYS_epoll_ctl:
		return socket_escaping(c);
	case SYS_dup3:
		descriptor_closing(b);
		/* fall through */
	case SYS_dup:
	case SYS_read:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_recvmmsg:
	case SYS_shutdown:
		socket_escaping(a);
		/* fall through */
	default:
		thread_blocking();
	}
}

/* Every argument register, and then a tail call: that serves variadic functions, and vfork() too.
 */
#ifdef __aarch64__
#define PARAMETERS long a, long b, long c, long d, long e, long f, long g, long h
#define ARGUMENTS a, b, c, d, e, f, g, h
#else
#define PARAMETERS long a, long b, long c, long d, long e, long f
#define ARGUMENTS a, b, c, d, e, f
#endif

#define DEFINE_NOTICER(name, statement)                                             \
	static NOINLINE void *before_##name(long a, long b, long c)                 \
	{                                                                           \
		(void)a, (void)b, (void)c;                                          \
		if (LOAD(io_modes))                                                 \
			statement;                                                  \
		return LOAD(io_next[WRAPPED_##name]) ?: io_resolve(WRAPPED_##name); \
	}                                                                           \
	static long notice_##name(PARAMETERS)                                       \
	{                                                                           \
		return ((long (*)(PARAMETERS))before_##name(a, b, c))(ARGUMENTS);   \
	}                                                                           \
	EXPORT extern long wrapped_##name(PARAMETERS) __asm__(#name)                \
		__attribute__((alias("notice_" #name)));

FOR_EACH_NOTICED(DEFINE_NOTICER)
