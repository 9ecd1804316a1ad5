// SPDX-License-Identifier: MIT
/* A new descriptor inherits nothing from a socket that had its number and was closed unseen. */
#include "wrappers.h"

#include <sys/eventfd.h>

int __open_2(const char *path, int flags);
int __open64_2(const char *path, int flags);
int __openat_2(int directory, const char *path, int flags);
int __openat64_2(int directory, const char *path, int flags);

#define PATH SCRATCH "/opened"
#define MODE 0500
#define CREATE (O_RDWR | O_CREAT | O_EXCL)

static char template[] = SCRATCH "/XXXXXX";
static int pair[2];

/* The mode is a variable argument. */
static bool is_created(int fd)
{
	return fd == SUBJECT && !access(PATH, X_OK) && !unlink(PATH);
}

static bool is_on_subject(FILE *opened)
{
	return opened && fileno(opened) == SUBJECT;
}

static const char *memory_name(void)
{
	static char name[64];

	snprintf(name, sizeof(name), "/bysyscall-test-%d", getpid());
	return name;
}

static bool forgets_both_old_sockets(wrapper_call *call)
{
	start_queued();
	vacate(SUBJECT);
	CHECK_OK(sys(SYS_close, fds[LAST - 1]));
	if (!call_releases_subject(call))
		return false;
	CHECK(pair[0] == fds[LAST - 1] && pair[1] == SUBJECT);
	return !write_is_queued(pair[0]) && write_is_queued(fds[0]);
}

WRAPPER(open, forgets_the_old_socket, is_created(wrapper(PATH, CREATE, MODE)))
WRAPPER(open64, forgets_the_old_socket, is_created(wrapper(PATH, CREATE, MODE)))
WRAPPER(openat, forgets_the_old_socket, is_created(wrapper(AT_FDCWD, PATH, CREATE, MODE)))
WRAPPER(openat64, forgets_the_old_socket, is_created(wrapper(AT_FDCWD, PATH, CREATE, MODE)))
WRAPPER(__open_2, forgets_the_old_socket, wrapper("/dev/null", O_RDWR) == SUBJECT)
WRAPPER(__open64_2, forgets_the_old_socket, wrapper("/dev/null", O_RDWR) == SUBJECT)
WRAPPER(__openat_2, forgets_the_old_socket, wrapper(AT_FDCWD, "/dev/null", O_RDWR) == SUBJECT)
WRAPPER(__openat64_2, forgets_the_old_socket, wrapper(AT_FDCWD, "/dev/null", O_RDWR) == SUBJECT)
WRAPPER(creat, forgets_the_old_socket, is_created(wrapper(PATH, MODE)))
WRAPPER(creat64, forgets_the_old_socket, is_created(wrapper(PATH, MODE)))
WRAPPER(mkstemp, forgets_the_old_socket, wrapper(template) == SUBJECT)
WRAPPER(mkstemp64, forgets_the_old_socket, wrapper(template) == SUBJECT)
WRAPPER(mkostemp, forgets_the_old_socket, wrapper(template, O_CLOEXEC) == SUBJECT)
WRAPPER(mkostemp64, forgets_the_old_socket, wrapper(template, O_CLOEXEC) == SUBJECT)
WRAPPER(memfd_create, forgets_the_old_socket, wrapper("new", 0) == SUBJECT)
WRAPPER(shm_open, forgets_the_old_socket,
	wrapper(memory_name(), CREATE, MODE) == SUBJECT && !shm_unlink(memory_name()))
WRAPPER(eventfd, forgets_the_old_socket, wrapper(0, 0) == SUBJECT)
WRAPPER(socketpair, forgets_both_old_sockets, !wrapper(AF_UNIX, SOCK_STREAM, 0, pair))
WRAPPER(pipe, forgets_both_old_sockets, !wrapper(pair))
WRAPPER(pipe2, forgets_both_old_sockets, !wrapper(pair, O_CLOEXEC))
WRAPPER(fopen, forgets_the_old_socket, is_on_subject(wrapper("/dev/null", "w")))
WRAPPER(fopen64, forgets_the_old_socket, is_on_subject(wrapper("/dev/null", "w")))
WRAPPER(tmpfile, forgets_the_old_socket, is_on_subject(wrapper()))
WRAPPER(tmpfile64, forgets_the_old_socket, is_on_subject(wrapper()))

FOR_EACH_OPEN(HAS_TEST)
FOR_EACH_OPENING(HAS_TEST)

/* Here the flusher could get there first and be wrong, so one clean attempt is enough. */
static bool gets_none_of_the_old_output(wrapper_call *call)
{
	start_queued();
	vacate(SUBJECT);
	CHECK_OK(sys(SYS_close, fds[LAST - 1]));
	return call_flushes(call) && !becomes_readable(pair[0], 0) && !becomes_readable(pair[1], 0);
}

WRAPPER_AS(a_new_pair, socketpair, "socketpair", gets_none_of_the_old_output,
	   !wrapper(AF_UNIX, SOCK_STREAM, 0, pair))
