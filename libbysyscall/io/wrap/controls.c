// SPDX-License-Identifier: MIT
/* The calls that make, copy and configure sockets. */
#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "io/events.h"

static int opened(int fd, unsigned int state)
{
	event_opened(fd, state);
	return fd;
}

static int wrap_socket(int family, int type, int protocol)
{
	int kind = type & ~(SOCK_NONBLOCK | SOCK_CLOEXEC);
	bool is_raw = mode_is_ready(MODE_PACKETS) &&
		      (family == AF_PACKET ||
		       ((family == AF_INET || family == AF_INET6) && kind == SOCK_RAW));

	if (is_raw)
		STORE(has_raw_sockets, true);
	return opened(NEXT(socket)(family, type, protocol),
		      SOCKET_OWN | (kind == SOCK_STREAM ? SOCKET_STREAM : 0) |
			      (is_raw ? SOCKET_RAW : 0));
}
WRAP(socket, wrap_socket);

static int wrap_accept4(int listener, struct sockaddr *name, socklen_t *name_size, int flags)
{
	event_waiting();
	return opened(NEXT(accept4)(listener, name, name_size, flags), SOCKET_OWN | SOCKET_STREAM);
}
WRAP(accept4, wrap_accept4);

static int wrap_accept(int listener, struct sockaddr *name, socklen_t *name_size)
{
	event_waiting();
	return opened(NEXT(accept)(listener, name, name_size), SOCKET_OWN | SOCKET_STREAM);
}
WRAP(accept, wrap_accept);

static int copied(int fd, int copy)
{
	return copy == fd ? copy : opened(copy, SOCKET_PLAIN);
}

static int wrap_dup(int fd)
{
	event_bypassing(fd);
	return copied(fd, NEXT(dup)(fd));
}
WRAP(dup, wrap_dup);

static int wrap_dup2(int fd, int copy)
{
	event_duplicating(fd, copy);
	return copied(fd, NEXT(dup2)(fd, copy));
}
WRAP(dup2, wrap_dup2);

static int wrap_dup3(int fd, int copy, int flags)
{
	event_duplicating(fd, flags & ~O_CLOEXEC ? -1 : copy);
	return copied(fd, NEXT(dup3)(fd, copy, flags));
}
WRAP(dup3, wrap_dup3);

static int wrap_fcntl(int fd, int command, long argument)
{
	if (command == F_DUPFD || command == F_DUPFD_CLOEXEC) {
		event_bypassing(fd);
		return copied(fd, NEXT(fcntl)(fd, command, argument));
	}
	if (sockets_are_tracked())
		local_reaching(fd);
	if (command == F_SETFL && (argument & O_ASYNC))
		event_upsetting(fd);
	else if (command == F_SETFL)
		event_configuring(fd);
	else if (command == F_SETLKW || command == F_OFD_SETLKW)
		event_waiting();
	return NEXT(fcntl)(fd, command, argument);
}
WRAP(fcntl, wrap_fcntl);
WRAP(fcntl64, wrap_fcntl);

/* The answer may depend on what some loop has queued for it: its output, or with @input, its reads.
 */
static void asking_about(int fd, bool input)
{
	unsigned int loop = socket_state(fd) & SOCKET_LOOP;
	struct queue_view view;

	if (loop && sockets_are_tracked() && queue_look(&loops[loop - 1], &view) &&
	    (input || socket_has_queued(socket_find(fd), &view)))
		queue_flush(view.loop);
}

static int wrap_ioctl(int fd, unsigned long request, void *argument)
{
	unsigned int command = request;
	int result, held;

	if (command == FIOASYNC)
		event_upsetting(fd);
	else if (command == FIONBIO)
		event_configuring(fd);
	else if (command == SIOCGSTAMP_OLD || command == SIOCGSTAMPNS_OLD ||
		 command == SIOCGSTAMP_NEW || command == SIOCGSTAMPNS_NEW)
		event_bypassing(fd);
	else
		event_using(fd);
	asking_about(fd, true);
	result = NEXT(ioctl)(fd, request, argument);
	held = !result && command == FIONREAD ? packets_next_size(fd) : -1;
	if (held >= 0)
		*(int *)argument = held;
	else if (!result && command == FIONREAD && local_manages(fd) && sockets_are_tracked())
		*(int *)argument = local_unread(fd);
	return result;
}
WRAP(ioctl, wrap_ioctl);

static int wrap_setsockopt(int fd, int level, int name, const void *value, socklen_t size)
{
	bool is_cork = level == SOL_TCP && name == TCP_CORK && (int)size >= (int)sizeof(int) &&
		       sockets_are_tracked() && mode_is_on(MODE_COALESCE | MODE_BATCH);
	struct socket *socket = is_cork ? socket_get(fd) : NULL;
	bool is_served = socket && socket->type == &stream_type &&
			 memory_is_readable(value, sizeof(int)) &&
			 stream_set_cork(socket, fd, *(const int *)value);

	if (socket)
		socket_put(socket);
	if (is_served)
		return 0;
	if (local_tolerates_option(level, name))
		event_configuring(fd);
	else
		event_upsetting(fd);
	return NEXT(setsockopt)(fd, level, name, value, size);
}
WRAP(setsockopt, wrap_setsockopt);

static int wrap_getsockopt(int fd, int level, int name, void *value, socklen_t *size)
{
	int result;

	if (level == SOL_TCP && name == TCP_CORK)
		event_configuring(fd);
	else
		asking_about(fd, false);
	result = NEXT(getsockopt)(fd, level, name, value, size);
	if (!result && level == SOL_SOCKET && name == SO_ERROR && *size == sizeof(int) &&
	    sockets_are_tracked()) {
		*(int *)value = socket_take_error(fd) ?: *(int *)value;
		if (*(int *)value)
			event_configuring(fd);
	}
	return result;
}
WRAP(getsockopt, wrap_getsockopt);

FOR_EACH_CONTROL_ALIAS(WRAP_ALIAS)
