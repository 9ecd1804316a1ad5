// SPDX-License-Identifier: MIT
/* Calls that we do not serve, but must hear of first. */
#include <errno.h>
#include <linux/close_range.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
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

static bool is_like_vfork(long flags)
{
	return (flags & CLONE_VM) && (flags & CLONE_VFORK);
}

static void jumping(void)
{
	context_changing();
	loops_abandon();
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
		/* Unwinders pass wild pointers here, to learn whether they can be read. */
		mask_in_doubt |= b && ((int)a == SIG_BLOCK || (int)a == SIG_SETMASK);
		return;
	case SYS_rt_sigaction:
		return handler_escaping(a);
	case SYS_exit_group:
		return process_ending();
#ifdef SYS_fork
	case SYS_fork:
	case SYS_vfork:
#endif
	case SYS_clone:
	case SYS_clone3:
		return process_sharing(false);
	case SYS_execve:
	case SYS_execveat:
		return process_replacing();
	case SYS_epoll_ctl:
		return socket_escaping(c);
#ifdef SYS_dup2
	case SYS_dup2:
#endif
	case SYS_dup3:
		duplicating((int)a, (int)b);
		break;
	case SYS_dup:
		socket_sharing(a);
		break;
	case SYS_splice:
		socket_escaping(c);
		/* fall through */
	case SYS_fcntl:
	case SYS_ioctl:
	case SYS_setsockopt:
	case SYS_shutdown:
	case SYS_read:
	case SYS_readv:
	case SYS_preadv2:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_recvmmsg:
	case SYS_write:
	case SYS_writev:
	case SYS_pwritev2:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendmmsg:
	case SYS_sendfile:
		socket_escaping(a);
	}
	thread_blocking();
}

/* These two may be given floats, in registers that a noticer would not preserve. */
static int wrap_dprintf(int fd, const char *format, ...)
{
	va_list arguments;
	int result;

	socket_escaping(fd);
	va_start(arguments, format);
	result = NEXT(vdprintf)(fd, format, arguments);
	va_end(arguments);
	return result;
}
WRAP(dprintf, wrap_dprintf);

static int wrap_dprintf_checked(int fd, int level, const char *format, ...)
{
	int (*libc)(int, int, const char *, va_list) = NEXT_ADDRESS(__vdprintf_chk);
	va_list arguments;
	int result;

	socket_escaping(fd);
	va_start(arguments, format);
	result = libc(fd, level, format, arguments);
	va_end(arguments);
	return result;
}
WRAP(__dprintf_chk, wrap_dprintf_checked);

/* Every argument register, and then a tail call: that serves execl(), and vfork() too. */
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
			(statement);                                                \
		return LOAD(io_next[WRAPPED_##name]) ?: io_resolve(WRAPPED_##name); \
	}                                                                           \
	static long notice_##name(PARAMETERS)                                       \
	{                                                                           \
		return ((long (*)(PARAMETERS))before_##name(a, b, c))(ARGUMENTS);   \
	}                                                                           \
	EXPORT extern long wrapped_##name(PARAMETERS) __asm__(#name)                \
		__attribute__((alias("notice_" #name)));

FOR_EACH_NOTICED(DEFINE_NOTICER)
