// SPDX-License-Identifier: MIT
/* stat(), access(), readlink(), getcwd() and their kin, for the paths mode. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/paths/paths.h"

#define STATX_SIZE_IN_BYTES 256
#define LONGEST_FOLDER 256

typedef long any_function(long, long, long, long, long);

static ALWAYS_INLINE long look_up(struct attempt attempt, any_function *libc, long a, long b,
				  long c, long d, long e)
{
	long result;

	if (paths_answer(&attempt))
		return with_errno(attempt.result);
	result = (int)libc(a, b, c, d, e);
	paths_note(&attempt, result < 0 ? -errno : result);
	return result;
}

static ALWAYS_INLINE struct attempt stat_of(long fd, long path, long status, long flags)
{
	return (struct attempt){ { LOOKUP_STAT, (int)fd, (int)flags, 0 },
				 (const char *)path,
				 (void *)status,
				 .room = sizeof(struct stat) };
}

/* A negative descriptor could be AT_FDCWD. */
static ALWAYS_INLINE struct attempt fstat_of(long fd, long status)
{
	return stat_of(fd, (int)fd < 0 ? 0 : (long)"", status, AT_EMPTY_PATH);
}

static ALWAYS_INLINE struct attempt statx_of(long fd, long path, long flags, long mask, long status)
{
	return (struct attempt){ { LOOKUP_STATX, (int)fd, (int)flags, (int)mask },
				 (const char *)path,
				 (void *)status,
				 .room = STATX_SIZE_IN_BYTES };
}

static ALWAYS_INLINE struct attempt access_of(long fd, long path, long mode, long flags)
{
	return (struct attempt){ { LOOKUP_ACCESS, (int)fd, (int)flags, (int)mode },
				 .path = (const char *)path };
}

/* The kernel takes the size as an int, and refuses one that is not positive. */
static ALWAYS_INLINE struct attempt readlink_of(long fd, long path, long text, long size, long room)
{
	const bool is_plain = size > 0 && size == (int)size && (size_t)size <= (size_t)room;

	return (struct attempt){ { LOOKUP_READLINK, (int)fd, 0, 0 },
				 is_plain ? (const char *)path : NULL,
				 (void *)text,
				 .room = size };
}

/* Programs that were built before glibc 2.33 give the version of their struct stat first. */
#define IF_KERNELS(version, path) (is_kernels_stat_version(version) ? (path) : 0)
#define IF_KERNELS_FD(version, fd) (is_kernels_stat_version(version) ? (fd) : -1)

#define DEFINE_LOOKUP(name, attempt)                                                \
	static long wrap_##name(long a, long b, long c, long d, long e)             \
	{                                                                           \
		if (!mode_must_look(MODE_PATHS))                                    \
			return ((any_function *)NEXT_ADDRESS(name))(a, b, c, d, e); \
		return look_up(attempt, NEXT_ADDRESS(name), a, b, c, d, e);         \
	}                                                                           \
	WRAP(name, wrap_##name);

FOR_EACH_LOOKUP(DEFINE_LOOKUP)

long statx_by_number(long fd, long path, long flags, long mask, long status)
{
	struct attempt attempt = statx_of(fd, path, flags, mask, status);
	long result;

	if (paths_answer(&attempt))
		return with_errno(attempt.result);
	result = next(CALL_syscall)(SYS_statx, fd, path, flags, mask, status, 0);
	paths_note(&attempt, result < 0 ? -errno : result);
	return result;
}

/* Without a buffer, libc allocates one: of the given size, or else of the name's. */
static char *give_folder(const char *name, size_t length, char *buffer, size_t size)
{
	if (!buffer)
		buffer = malloc(size ?: length);
	else if (!memory_is_writable(buffer, length))
		return NULL;
	return buffer ? memcpy(buffer, name, length) : NULL;
}

static char *wrap_getcwd(char *buffer, size_t size)
{
	char name[LONGEST_FOLDER], *result;
	struct attempt attempt = { { LOOKUP_GETCWD, AT_FDCWD, 0, 0 },
				   "",
				   name,
				   .room = buffer || size ? size : sizeof(name) };

	if (!mode_must_look(MODE_PATHS))
		return NEXT(getcwd)(buffer, size);
	result = paths_answer(&attempt) ? give_folder(name, attempt.result, buffer, size) : NULL;
	if (result)
		return result;
	result = NEXT(getcwd)(buffer, size);
	if (result)
		paths_note(&attempt, 0);
	return result;
}
WRAP(getcwd, wrap_getcwd);

/* libc reports an overflow. */
static char *wrap_getcwd_checked(char *buffer, size_t size, size_t room)
{
	if (likely(size <= room))
		return wrap_getcwd(buffer, size);
	return ((char *(*)(char *, size_t, size_t))NEXT_ADDRESS(__getcwd_chk))(buffer, size, room);
}
WRAP(__getcwd_chk, wrap_getcwd_checked);
