// SPDX-License-Identifier: MIT
/* What is known of each descriptor. */
#include "socket.h"

struct socket *socket_chunks[MOST_SOCKETS / SOCKETS_IN_CHUNK];
static int limit;

/* For a descriptor that is open. A wrong number would cost a chunk, and nothing worse. */
struct socket *socket_at(int fd)
{
	if (likely(fd < LOAD(limit) && socket_find(fd)))
		return socket_find(fd);
	if ((unsigned int)fd >= MOST_SOCKETS || !mode_is_ready(SOCKET_MODES | MODE_BY_HAND) ||
	    !memory_reserve(&socket_chunks[fd / SOCKETS_IN_CHUNK],
			    SOCKETS_IN_CHUNK * sizeof(struct socket)))
		return NULL;
	raise_limit(&limit, fd + 1);
	return socket_find(fd);
}

int sockets_limit(void)
{
	return LOAD(limit);
}

int socket_take_error(int fd)
{
	struct socket *socket = socket_find(fd);

	return socket && LOAD(socket->error)
		       ? __atomic_exchange_n(&socket->error, 0, __ATOMIC_RELAXED)
		       : 0;
}
