// SPDX-License-Identifier: MIT
/* The calls that make, copy and configure sockets. */
#include <fcntl.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "sockets.h"

static int wrap_socket(int family, int type, int protocol)
{
	int fd = NEXT(socket)(family, type, protocol);

	socket_created(fd, type & SOCK_NONBLOCK, false);
	return fd;
}
WRAP(socket, wrap_socket);

static int wrap_accept4(int listener, struct sockaddr *name, socklen_t *name_size, int flags)
{
	int fd;

	thread_blocking();
	fd = NEXT(accept4)(listener, name, name_size, flags);
	socket_created(fd, flags & SOCK_NONBLOCK, true);
	return fd;
}
WRAP(accept4, wrap_accept4);

static int wrap_accept(int listener, struct sockaddr *name, socklen_t *name_size)
{
	int fd;

	thread_blocking();
	fd = NEXT(accept)(listener, name, name_size);
	socket_created(fd, false, true);
	return fd;
}
WRAP(accept, wrap_accept);

void duplicating(int fd, int replaced)
{
	socket_sharing(fd);
	if (replaced != fd && LOAD(io_modes) &&
	    (LOAD(has_stopped) || seccomp_forbids() || sys(SYS_fcntl, fd, F_GETFD) >= 0))
		descriptor_closing(replaced);
}

static int duplicated(int fd, int copy)
{
	if (sockets_limit() && copy >= 0 && copy != fd && copy < MOST_SOCKETS) {
		if (fd < MOST_SOCKETS)
			inherit_as_duplicate(fd, copy);
		/* Neither would hear of the other's registrations. */
		registrations[copy].is_tangled = true;
		if (fd < MOST_SOCKETS)
			registrations[fd].is_tangled = true;
	}
	return copy;
}

static int wrap_dup(int fd)
{
	socket_sharing(fd);
	return duplicated(fd, NEXT(dup)(fd));
}
WRAP(dup, wrap_dup);

static int wrap_dup2(int fd, int copy)
{
	duplicating(fd, copy);
	return duplicated(fd, NEXT(dup2)(fd, copy));
}
WRAP(dup2, wrap_dup2);

static int wrap_dup3(int fd, int copy, int flags)
{
	duplicating(fd, copy);
	return duplicated(fd, NEXT(dup3)(fd, copy, flags));
}
WRAP(dup3, wrap_dup3);

static int wrap_fcntl(int fd, int command, long argument)
{
	if (command == F_DUPFD || command == F_DUPFD_CLOEXEC) {
		socket_sharing(fd);
		return duplicated(fd, NEXT(fcntl)(fd, command, argument));
	}
	if (command == F_SETFL)
		socket_changing(fd);
	else if (command == F_SETLKW || command == F_OFD_SETLKW)
		thread_blocking();
	return NEXT(fcntl)(fd, command, argument);
}
WRAP(fcntl, wrap_fcntl);
WRAP(fcntl64, wrap_fcntl);

static int wrap_ioctl(int fd, unsigned long request, void *argument)
{
	if (sockets_limit() && request == FIONREAD && inbox_next_size(fd, argument))
		return 0;
	thread_blocking();
	if (request == FIONBIO)
		socket_changing(fd);
	return NEXT(ioctl)(fd, request, argument);
}
WRAP(ioctl, wrap_ioctl);

/* With these, where one write ends, or when a read is made, matters. */
static const struct awkward_option {
	int level, name, when_off;
} awkward_options[] = {
	{ SOL_SOCKET, SO_RCVLOWAT, 1 },	    { SOL_SOCKET, SO_PEEK_OFF, -1 },
	{ SOL_SOCKET, SO_TIMESTAMPING, 0 }, { SOL_SOCKET, SO_ZEROCOPY, 0 },
	{ IPPROTO_UDP, UDP_CORK, 0 },	    { IPPROTO_UDP, UDP_SEGMENT, 0 },
};

#define FOR_EACH_AWKWARD(option)                                      \
	for (const struct awkward_option *(option) = awkward_options; \
	     (option) < awkward_options + sizeof(awkward_options) / sizeof(*(option)); (option)++)

static bool is_awkward(int level, int name)
{
	FOR_EACH_AWKWARD(option) {
		if (option->level == level && option->name == name)
			return true;
	}
	return level == IPPROTO_TCP && name == TCP_ULP;
}

/* It may have come from a listener, or from another process. */
bool has_awkward_option(int fd, bool is_udp)
{
	FOR_EACH_AWKWARD(option) {
		if ((is_udp || option->level == SOL_SOCKET) &&
		    option_of(fd, option->level, option->name) > option->when_off)
			return true;
	}
	return false;
}

static int wrap_setsockopt(int fd, int level, int name, const void *value, socklen_t size)
{
	bool is_cork = level == IPPROTO_TCP && name == TCP_CORK && value && size >= sizeof(int) &&
		       (LOAD(io_modes) & MODE_COALESCE);
	struct socket *socket = is_cork ? socket_claim(fd) : NULL;

	if (socket && socket->standing == STANDING_STREAM) {
		if (stream_set_cork(socket, fd, *(const int *)value))
			return 0;
	} else if (is_awkward(level, name)) {
		socket_escaping(fd);
	} else if (!is_cork) {
		socket_changing(fd);
	}
	return NEXT(setsockopt)(fd, level, name, value, size);
}
WRAP(setsockopt, wrap_setsockopt);

static int wrap_getsockopt(int fd, int level, int name, void *value, socklen_t *size)
{
	struct socket *socket = (unsigned int)fd < sockets_limit() ? &shared->sockets[fd] : NULL;
	int result;

	if (socket)
		loop_settle(socket->loop);
	result = NEXT(getsockopt)(fd, level, name, value, size);
	if (result || !socket || *size != sizeof(int))
		return result;
	if (level == SOL_SOCKET && name == SO_ERROR && LOAD(socket->error))
		*(int *)value = __atomic_exchange_n(&socket->error, 0, __ATOMIC_RELAXED);
	else if (level == IPPROTO_TCP && name == TCP_CORK && socket->is_corked)
		*(int *)value = 1;
	return 0;
}
WRAP(getsockopt, wrap_getsockopt);
