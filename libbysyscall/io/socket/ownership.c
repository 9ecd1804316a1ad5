// SPDX-License-Identifier: MIT
/* Which loop manages a socket, and how that begins and ends. */
#include <string.h>
#include <sys/stat.h>

#include "socket.h"

#define MANAGEMENT (SOCKET_LOOP | SOCKET_MANAGED)

/*
 * Set between get and put, and so in a signal handler that has interrupted us there. If that jumps
 * out, it stays set, and the thread's calls go to the kernel.
 */
static THREAD_LOCAL struct socket *volatile locked_socket;

static bool change(struct socket *socket, unsigned int *state, unsigned int wanted)
{
	return __atomic_compare_exchange_n(&socket->state, state, wanted, false, __ATOMIC_SEQ_CST,
					   __ATOMIC_SEQ_CST);
}

/* The state of a socket that this thread manages. Without a loop, one that no socket has. */
static unsigned int as_ours(void)
{
	const struct loop *loop = loop_own();

	return SOCKET_MANAGED | (loop ? loop - loops + 1 : 0);
}

static struct socket *lock(struct socket *socket, unsigned int state, unsigned int wanted)
{
	if (locked_socket || (state & SOCKET_LOCKED))
		return NULL;
	locked_socket = socket;
	if (!change(socket, &state, wanted | SOCKET_LOCKED))
		locked_socket = NULL;
	return locked_socket;
}

struct socket *socket_get(int fd)
{
	unsigned int state = socket_state(fd);

	return (state & MANAGEMENT) == as_ours() ? lock(socket_find(fd), state, state) : NULL;
}

struct socket *socket_adopt(int fd, unsigned int state)
{
	struct socket *socket = socket_at(fd);

	if (!socket || !loop_own() || (state & MANAGEMENT) ||
	    !lock(socket, state, (state & ~SOCKET_FORKED) | as_ours()))
		return NULL;
	STORE(socket->type, NULL);
	STORE(socket->is_linked, false);
	STORE(socket->has_failed, false);
	STORE(socket->reason, WHY_UNSAID);
	socket->credit = socket->fruitless_writes = 0;
	socket->is_guarded = false;
	socket->cookie = 0;
	memset(socket->mode_state, 0, sizeof(socket->mode_state));
	return socket;
}

bool socket_is_ours(const struct socket *socket)
{
	return (__atomic_load_n(&socket->state, __ATOMIC_SEQ_CST) & MANAGEMENT) == as_ours();
}

void socket_put(struct socket *socket)
{
	__atomic_and_fetch(&socket->state, ~SOCKET_LOCKED, __ATOMIC_RELEASE);
	locked_socket = NULL;
}

/* Under the queue's lock, so that it is done once, and before any releaser returns. */
static void undo(int fd)
{
	const struct socket_type *type =
		socket_state(fd) & SOCKET_MANAGED
			? NULL
			: __atomic_exchange_n(&socket_find(fd)->type, NULL, __ATOMIC_SEQ_CST);

	if (type && type->release)
		type->release(fd);
}

/* Whoever comes meanwhile still finds the loop in the state, and so waits for the flush too. */
void socket_release(int fd, unsigned int flags)
{
	struct socket *socket = flags ? socket_at(fd) : socket_find(fd);
	unsigned int state = socket_state(fd), loop;
	const struct socket_type *type;

	while (socket && !change(socket, &state, (state & ~SOCKET_MANAGED) | flags))
		continue;
	loop = state & SOCKET_LOOP;
	if (!socket || !loop)
		return;
	type = LOAD(socket->type);
	queue_flush_then(&loops[loop - 1], type && type->release ? undo : NULL, fd);
	STORE(socket->calls, -CALLS_BEFORE_RETRYING);
	state = LOAD(socket->state);
	while ((state & MANAGEMENT) == loop && !change(socket, &state, state & ~SOCKET_LOOP))
		continue;
}

void sockets_release(unsigned int flags)
{
	for (int fd = 0; fd < sockets_limit(); fd++)
		if (socket_state(fd) & (SOCKET_OWN | SOCKET_LOOP))
			socket_release(fd, flags);
}

void socket_closing(int fd)
{
	struct socket *socket = socket_find(fd);

	if (!socket)
		return;
	if (LOAD(socket->state)) {
		__atomic_store_n(&socket->type, NULL, __ATOMIC_SEQ_CST);
		socket_release(fd, SOCKET_PLAIN);
		__atomic_and_fetch(&socket->state, SOCKET_LOCKED, __ATOMIC_SEQ_CST);
	}
	STORE(socket->error, 0);
	STORE(socket->calls, 0);
	STORE(socket->calls_since_look, 0);
	STORE(socket->calls_to_rest, 0);
	STORE(socket->reason, WHY_UNSAID);
}

void socket_mark_stale(int fd)
{
	if (socket_state(fd) & SOCKET_LOOP)
		STORE(socket_find(fd)->has_failed, true);
}

void socket_opened(int fd, unsigned int state)
{
	socket_mark_stale(fd);
	socket_closing(fd);
	if (state)
		socket_release(fd, state);
}

bool socket_is_file(int fd)
{
	struct stat status = { .st_mode = 0 };

	if (!(socket_state(fd) & (SOCKET_OWN | SOCKET_LOOP | SOCKET_FILE | SOCKET_NOT_FILE)) &&
	    !sys(SYS_fstat, fd, &status))
		socket_release(fd, S_ISREG(status.st_mode) ? SOCKET_FILE | SOCKET_PLAIN
							   : SOCKET_NOT_FILE);
	return socket_state(fd) & SOCKET_FILE;
}
