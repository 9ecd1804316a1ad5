// SPDX-License-Identifier: MIT
/* A preload with a fault that the test must find: after a dup(), writev() loses the last byte. */
#include <sys/uio.h>
#include <unistd.h>

#include "sys.h"

static bool has_duplicated;

int dup(int fd)
{
	has_duplicated = true;
	return (int)syscall(SYS_dup, fd);
}

ssize_t writev(int fd, const struct iovec *parts, int count)
{
	struct iovec shorter[3];
	ssize_t result;

	if (!has_duplicated || count != 3 || !parts[2].iov_len)
		return syscall(SYS_writev, fd, parts, count);
	for (int i = 0; i < count; i++)
		shorter[i] = parts[i];
	shorter[2].iov_len--;
	result = syscall(SYS_writev, fd, shorter, count);
	return result < 0 ? result : result + 1;
}
