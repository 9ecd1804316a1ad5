// SPDX-License-Identifier: MIT
/* Why the modes leave a socket alone. Each reason has one cause. */
#include "socket.h"

#define CALLS_OF_A_REST 4096

static const char *const texts[SOCKET_REASONS] = {
	[WHY_OTHER_PROTOCOL] = OTHER_PROTOCOL,
	[WHY_SEVERAL_THREADS] = "its sockets are used by several threads",
	[WHY_TOO_MANY_THREADS] = "too many threads use sockets",
	[WHY_BLOCKING] = "its sockets are blocking",
	[WHY_NOT_BLOCKING] = "its sockets are non-blocking",
	[WHY_POLLED] = "it polls its sockets",
	[WHY_UNCONNECTED] = "the socket is not connected",
	[WHY_OPTION] = AWKWARD_OPTION,
	[WHY_UNUSUAL_CALL] = "it passes arguments that the mode does not serve",
	[WHY_FAILED] = "the mode has given the socket back after a fault",
	[WHY_NO_GAIN] = "its replies are too long to gain",
};

bool socket_refuse(int fd, enum socket_reason why)
{
	struct socket *socket = socket_at(fd);

	if (socket)
		STORE(socket->reason, why);
	return false;
}

void socket_leave(int fd, enum socket_reason why)
{
	socket_refuse(fd, why);
	socket_release(fd, SOCKET_PLAIN);
}

bool socket_rest(int fd, enum socket_reason why)
{
	socket_release(fd, 0);
	STORE(socket_at(fd)->calls_to_rest, WARM_UP(CALLS_OF_A_REST));
	return socket_refuse(fd, why);
}

const char *socket_reason(int fd)
{
	const struct socket *socket = socket_find(fd);
	const unsigned int state = socket_state(fd), why = socket ? LOAD(socket->reason) : 0;

	if (why)
		return texts[why];
	if ((state & (SOCKET_STREAM | SOCKET_RAW)) && (state & SOCKET_SHARED))
		return SHARED_BY_EXEC;
	if (state & SOCKET_PLAIN)
		return "it also uses the socket in a way that cannot be followed; see modes.md";
	if ((state & (SOCKET_STREAM | SOCKET_RAW)) && (state & SOCKET_FORKED))
		return SHARED_BY_FORK;
	if ((state & SOCKET_STREAM) && !loop_own())
		return "the thread runs no event loop";
	return "each socket has had too few calls; longer use would do it";
}
