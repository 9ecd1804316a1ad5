// SPDX-License-Identifier: MIT
/*
 * A program that probes for a function finds our wrapper, even where its libc is too old to have
 * one. The wrapper then ends here.
 */
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "io.h"

#define FOR_EACH_PLAIN_SYSCALL(X) X(close_range) X(execveat) X(memfd_create) X(statx) X(tgkill)

#define DEFINE_PLAIN(name)                                                     \
	static long stand_in_##name(long a, long b, long c, long d, long e)    \
	{                                                                      \
		return with_errno(sys_for_program(SYS_##name, a, b, c, d, e)); \
	}
#define PLAIN_CASE(name)     \
	case WRAPPED_##name: \
		return stand_in_##name;

FOR_EACH_PLAIN_SYSCALL(DEFINE_PLAIN)

/* glibc has either stat() and its kin, or __xstat() and its kin, where dlsym() can find them. */
static long stand_in_fstatat(int fd, const char *path, void *status, int flags)
{
	return with_errno(sys_for_program(SYS_newfstatat, fd, path, status, flags));
}

static long stand_in_stat(const char *path, void *status)
{
	return stand_in_fstatat(AT_FDCWD, path, status, 0);
}

static long stand_in_lstat(const char *path, void *status)
{
	return stand_in_fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

static long stand_in_fstat(int fd, void *status)
{
	return with_errno(sys_for_program(SYS_fstat, fd, status));
}

/* clang-format off */
#define FOR_EACH_STAT(X)                               \
	X(stat, __xstat, (const char *)a, (void *)b)   \
	X(lstat, __lxstat, (const char *)a, (void *)b) \
	X(fstat, __fxstat, (int)a, (void *)b)          \
	X(fstatat, __fxstatat, (int)a, (const char *)b, (void *)c, (int)d)
/* clang-format on */

#define DEFINE_VERSIONED(name, old, ...)                                                       \
	static long stand_in##old(int version, long a, long b, __attribute__((unused)) long c, \
				  __attribute__((unused)) long d)                              \
	{                                                                                      \
		return is_kernels_stat_version(version) ? stand_in_##name(__VA_ARGS__)         \
							: with_errno(-EINVAL);                 \
	}
#define STAT_CASES(name, old, ...)      \
	case WRAPPED_##name:            \
	case WRAPPED_##name##64:        \
		return stand_in_##name; \
	case WRAPPED_##old:             \
	case WRAPPED_##old##64:         \
		return stand_in##old;

FOR_EACH_STAT(DEFINE_VERSIONED)

static long stand_in_preadv2(int fd, const struct iovec *parts, int count, off_t offset, int flags)
{
	return with_errno(sys_for_program(SYS_preadv2, fd, parts, count, offset, 0, flags));
}

static long stand_in_pwritev2(int fd, const struct iovec *parts, int count, off_t offset, int flags)
{
	return with_errno(sys_for_program(SYS_pwritev2, fd, parts, count, offset, 0, flags));
}

static long stand_in_epoll_pwait2(int epoll, void *events, int room, const struct timespec *timeout,
				  const sigset_t *mask)
{
	return with_errno(
		sys_for_program(SYS_epoll_pwait2, epoll, events, room, timeout, mask, _NSIG / 8));
}

/* It cannot report a failure, so it must work on any kernel. */
static void stand_in_closefrom(int first)
{
	struct rlimit limit = { 0 };

	first = first < 0 ? 0 : first;
	if (!sys_for_program(SYS_close_range, first, ~0U, 0))
		return;
	sys_for_program(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
	for (rlim_t fd = first; fd < limit.rlim_max; fd++)
		sys_for_program(SYS_close, fd);
}

/* Without libpthread there are no signals of its own to spare. */
static int stand_in_pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
	return (int)-sys_for_program(SYS_rt_sigprocmask, how, set, old, _NSIG / 8);
}

static int return_enosys(void)
{
	return ENOSYS;
}

static void *return_null(void)
{
	return NULL;
}

static long fail_with_enosys(void)
{
	return with_errno(-ENOSYS);
}

void *syscall_stand_in(enum wrapped which)
{
	switch (which) {
		FOR_EACH_PLAIN_SYSCALL(PLAIN_CASE)
		FOR_EACH_STAT(STAT_CASES)
	case WRAPPED_preadv2:
	case WRAPPED_preadv64v2:
		return stand_in_preadv2;
	case WRAPPED_pwritev2:
	case WRAPPED_pwritev64v2:
		return stand_in_pwritev2;
	case WRAPPED_epoll_pwait2:
		return stand_in_epoll_pwait2;
	case WRAPPED_closefrom:
		return stand_in_closefrom;
	default:
		return NULL;
	}
}

void *interim_stand_in(enum wrapped which, const char *name)
{
	switch (which) {
	case WRAPPED_pthread_sigmask:
		return stand_in_pthread_sigmask;
	case WRAPPED_dlopen:
	case WRAPPED_dlmopen:
	case WRAPPED_dlsym:
	case WRAPPED_dlvsym:
		return return_null;
	default:
		return strstr(name, "pthread_") ? (void *)return_enosys : (void *)fail_with_enosys;
	}
}
