// SPDX-License-Identifier: MIT
/* Reads at an offset, for the read mode. */
#include <unistd.h>

#include "core/calls/buffers.h"
#include "io/file/file.h"
#include "io/io.h"

#define MOST_PARTS 16

static ssize_t wrap_pread(int fd, void *buffer, size_t size, off_t offset)
{
	if (mode_is_ready(MODE_READ) &&
	    file_read(fd, &(struct iovec){ buffer, size }, 1, size, offset))
		return (ssize_t)size;
	return NEXT(pread)(fd, buffer, size, offset);
}
WRAP(pread, wrap_pread);
WRAP(pread64, wrap_pread);

/* libc reports an overflow. We cannot, since musl has no __chk_fail(). */
static ssize_t wrap_pread_checked(int fd, void *buffer, size_t size, off_t offset, size_t room)
{
	ssize_t (*libc)(int, void *, size_t, off_t, size_t);

	if (likely(size <= room))
		return wrap_pread(fd, buffer, size, offset);
	libc = NEXT_ADDRESS(__pread_chk);
	return libc(fd, buffer, size, offset, room);
}
WRAP(__pread_chk, wrap_pread_checked);
WRAP(__pread64_chk, wrap_pread_checked);

/* The last that the kernel could read. */
static THREAD_LOCAL const struct iovec *known_list;

/* Zero if we should not look at the list, or serve it. */
static size_t total_size(const struct iovec *parts, int count)
{
	size_t size = 0;

	if (!parts || count < 1 || count > MOST_PARTS ||
	    (stack_distance(parts) >= NEARBY_STACK && parts != known_list))
		return 0;
	for (int i = 0; i < count; i++)
		size += parts[i].iov_len <= LONGEST_READ ? parts[i].iov_len : LONGEST_READ + 1;
	return size;
}

static ssize_t wrap_preadv(int fd, const struct iovec *parts, int count, off_t offset)
{
	ssize_t result;
	size_t size;

	if (!mode_is_ready(MODE_READ))
		return NEXT(preadv)(fd, parts, count, offset);
	size = mode_is_on(MODE_READ) ? total_size(parts, count) : 0;
	if (file_read(fd, parts, count, size, offset))
		return (ssize_t)size;
	result = NEXT(preadv)(fd, parts, count, offset);
	if (result > 0 && !size)
		known_list = parts;
	return result;
}
WRAP(preadv, wrap_preadv);
WRAP(preadv64, wrap_preadv);
