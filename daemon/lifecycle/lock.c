// SPDX-License-Identifier: MIT
/* One start, stop or status at a time. The kernel frees the lock of a command that is killed. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "command.h"
#include "instance.h"

/* Only root can open it, so no other user can hold it against us. */
#define LOCK_FILE PUBLIC_DIR ".lock"

static int lock = -1;

void lock_release(void)
{
	if (lock < 0)
		return;
	unlink(LOCK_FILE);
	close(lock);
	lock = -1;
}

int lock_acquire(void)
{
	for (;;) {
		int fd = open(LOCK_FILE, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
		struct stat held;

		if (fd < 0 || flock(fd, LOCK_EX) || fstat(fd, &held))
			return fail("cannot lock " LOCK_FILE ": %m; /run must be writable");
		/* The previous holder removes the file, and a lock on that one excludes nobody. */
		if (held.st_nlink) {
			lock = fd;
			return atexit(lock_release);
		}
		close(fd);
	}
}
