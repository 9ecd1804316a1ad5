// SPDX-License-Identifier: MIT
/* Calls that we do not serve, but must hear of first. */
#include <errno.h>
#include <linux/close_range.h>
#include <stdio.h>

#include "io.h"

static void descriptor_closing(long fd)
{
	file_closing(fd);
}

static void descriptor_replacing(long from, long to)
{
	if ((int)from != (int)to)
		descriptor_closing(to);
}

static void descriptors_closing(unsigned int first, unsigned int last, long flags)
{
	for (unsigned int fd = first;
	     fd <= last && fd < WATCHABLE_DESCRIPTORS && !(flags & CLOSE_RANGE_CLOEXEC); fd++)
		descriptor_closing(fd);
}

static int stream_descriptor(long stream)
{
	int saved_errno = errno, fd = stream ? fileno_unlocked((FILE *)stream) : -1;

	errno = saved_errno;
	return fd;
}

void io_before_syscall(int number, long a, long b, long c)
{
	if (number == SYS_close)
		descriptor_closing(a);
	else if (number == SYS_close_range)
		descriptors_closing(a, b, c);
	else if (number == SYS_rt_sigprocmask)
		mask_changing(a, b);
	else if (number == SYS_rt_sigaction)
		handler_escaping(a);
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
