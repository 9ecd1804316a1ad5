// SPDX-License-Identifier: MIT
/* Which mode, if any, a read or a write goes to. */
#include <pthread.h>

#include "events.h"
#include "io/udp/udp.h"

#define CALLS_BETWEEN_CLAIMS 31 /* a prime, so that each descriptor of a cycle gets a turn */

/* Adoption comes first, so that whoever changes the socket while we look releases it. */
static struct socket *adopt(int fd, unsigned int state, const struct socket_type *type,
			    bool (*start)(struct socket *socket, int fd))
{
	struct socket *socket = loop_create() ? socket_adopt(fd, state) : NULL;

	if (!loop_own())
		socket_refuse(fd, WHY_TOO_MANY_THREADS);
	if (socket && start(socket, fd)) {
		STORE(socket->type, type);
		return socket;
	}
	if (socket) {
		socket_release(fd, 0);
		socket_put(socket);
	}
	return NULL;
}

static struct socket *examine(int fd, unsigned int state)
{
	int protocol = option_get(fd, SOL_SOCKET, SO_PROTOCOL);
	bool is_tcp = protocol == IPPROTO_TCP && mode_is_on(MODE_COALESCE | MODE_BATCH) &&
		      (state & (SOCKET_OWN | SOCKET_SHARED)) == SOCKET_OWN;

	if (is_tcp && loop_own() && !((state & SOCKET_FORKED) && children_may_hold_sockets()))
		return adopt(fd, state, &stream_type, stream_start);
	if (protocol == IPPROTO_UDP && mode_is_on(MODE_UDP) &&
	    option_get(fd, SOL_SOCKET, SO_TYPE) == SOCK_DGRAM)
		return adopt(fd, state, &udp_type, udp_start);
	if (is_tcp)
		return NULL;
	/* Another mode may be switched on. */
	if (protocol == IPPROTO_TCP || protocol == IPPROTO_UDP || (state & SOCKET_STREAM))
		socket_rest(fd, protocol == IPPROTO_TCP && (state & SOCKET_SHARED)
					? WHY_UNSAID
					: WHY_OTHER_PROTOCOL);
	else
		socket_leave(fd, WHY_OTHER_PROTOCOL);
	return NULL;
}

static NOINLINE struct socket *consider(int fd, unsigned int state, bool is_send)
{
	struct socket *socket = (state & SOCKET_PLAIN) ? NULL : socket_at(fd);

	if (state & SOCKET_LOOP) {
		/* Another thread, or a signal handler, is using it too. */
		socket_leave(fd, WHY_SEVERAL_THREADS);
	} else if (state & SOCKET_RAW) {
		/* Once only: it may have changed since, and its inbox may hold packets. */
		if (!is_send && socket && mode_is_on(MODE_PACKETS) && !LOAD(socket->type) &&
		    !flusher_is_paused() && !(state & (SOCKET_FORKED | SOCKET_SHARED)))
			return adopt(fd, state, &packets_type, packets_start);
	} else if (socket && !mode_is_on(SOCKET_MODES & ~MODE_LOCAL)) {
		STORE(socket->calls_to_rest, UINT16_MAX);
	} else if (socket && !socket_is_resting(socket) &&
		   (mode_is_on(MODE_UDP) || ((state & SOCKET_OWN) && loop_own())) &&
		   __atomic_add_fetch(&socket->calls, 1, __ATOMIC_RELAXED) >=
			   CALLS_BEFORE_EXAMINING) {
		STORE(socket->calls, -CALLS_BEFORE_RETRYING);
		if (!flusher_is_paused() && modes_check_seccomp())
			return examine(fd, state);
		socket_refuse(fd, WHY_MODE_KNOWS);
	}
	return NULL;
}

/* A link gains more than any other mode, and so takes the socket from it. */
static NOINLINE void consider_link(int fd, unsigned int state)
{
	struct socket *socket = socket_find(fd);

	if (((state & SOCKET_LOOP) && !socket_is_ours(socket)) || !local_look(socket, fd))
		return;
	socket_release(fd, 0);
	state = socket_state(fd);
	socket = state & (SOCKET_PLAIN | SOCKET_SHARED)
			 ? NULL
			 : adopt(fd, state, &local_type, local_start);
	if (socket)
		socket_put(socket);
}

/* Otherwise only `local` would learn what a forked server's connection is. */
static unsigned int state_for_counting(int fd)
{
	static THREAD_LOCAL unsigned int calls;

	if (!(socket_state(fd) & (SOCKET_OWN | SOCKET_PLAIN)) && mode_is_ready(MODE_LOCAL) &&
	    ++calls % CALLS_BETWEEN_CLAIMS == 0 && modes_check_seccomp())
		local_claim_bequest(fd);
	return socket_state(fd);
}

static NOINLINE void count_transfer(int fd, bool is_send)
{
	const unsigned int state = state_for_counting(fd);
	const enum counter counter = state & SOCKET_STREAM
					     ? is_send ? COUNTER_WRITES : COUNTER_READS
				     : is_send ? COUNTER_DATAGRAMS_OUT
					       : COUNTER_DATAGRAMS_IN;

	const enum counter local = is_send ? COUNTER_LOCAL_WRITES : COUNTER_LOCAL_READS;

	if ((state & SOCKET_STREAM) && mode_is_on(MODE_LOCAL)) {
		counter_see(local);
		counter_store_reason(local, local_reason(fd));
	}
	if (!(state & (SOCKET_STREAM | SOCKET_OWN | SOCKET_RAW | SOCKET_LOOP)))
		return;
	counter_see(counter);
	if (state & SOCKET_MANAGED)
		return;
	counter_store_reason(counter, socket_reason(fd));
	if (counter == COUNTER_WRITES)
		counter_store_reason(COUNTER_COALESCED, socket_reason(fd));
}

/* Each socket begins anew under other modes. But `packets` can take one only once, and so keeps it.
 */
static NOINLINE void follow_switch(struct socket *socket, int fd)
{
	STORE(socket->modes, modes_on());
	if (socket_state(fd) & SOCKET_RAW)
		return;
	socket_release(fd, 0);
	STORE(socket->calls, 0);
	STORE(socket->calls_to_rest, 0);
	local_start_afresh(fd);
}

static bool route(struct transfer *transfer, bool is_send)
{
	int fd = transfer->fd;
	unsigned int state = socket_state(fd);
	const struct socket_type *type = state & SOCKET_LOOP ? LOAD(socket_at(fd)->type) : NULL;
	bool (*serve)(struct socket * socket, struct transfer * transfer) = NULL;
	struct socket *socket = NULL;
	bool is_served = false;

	if (transfer->flags & unusual_flags(state))
		socket_leave(fd, WHY_UNUSUAL_CALL);
	else if (fd > 2 && !(is_send && type == &packets_type)) /* libc writes to the first three */
		socket = socket_get(fd) ?: consider(fd, state, is_send);
	type = socket ? LOAD(socket->type) : NULL;
	if (type)
		serve = is_send ? type->send : type->receive;
	if (serve && type != &stream_type)
		coalesce_push();
	if (serve) {
		transfer_measure(transfer);
		is_served = serve(socket, transfer);
	}
	if (socket)
		socket_put(socket);
	if (!serve)
		event_using(fd);
	return is_served;
}

/* The kernel gives EPIPE again by itself, with its signal. */
static long late_error(int fd)
{
	int error = socket_take_error(fd);

	return error == EPIPE ? 0 : -error;
}

/* A call that we may serve is still a cancellation point, which sendfile() is not. */
static bool begin_transfer(const struct transfer *transfer, bool is_send)
{
	const int fd = transfer->fd;
	struct socket *socket = socket_find(fd);
	unsigned int state;

	if (!sockets_are_tracked())
		return false;
	if (is_counting())
		count_transfer(fd, is_send);
	if (socket && LOAD(socket->modes) != modes_on())
		follow_switch(socket, fd);
	state = socket_state(fd);
	if (fd > 2 && socket && !(state & (SOCKET_PLAIN | SOCKET_RAW)) && !local_manages(fd) &&
	    local_look_is_due(socket))
		consider_link(fd, state);
	if (!transfer->is_from_file)
		pthread_testcancel();
	return true;
}

bool event_sending(struct transfer *transfer)
{
	return begin_transfer(transfer, true) && (by_hand_send(transfer) || route(transfer, true) ||
						  (!local_saves_error_for_read(transfer->fd) &&
						   (transfer->result = late_error(transfer->fd))));
}

/* Nothing is held while a link's read blocks, since a handler may jump out of it. */
static NOINLINE bool await_link(struct transfer *transfer)
{
	struct wait wait = { 0 };

	while (transfer->result == MUST_WAIT) {
		event_waiting();
		transfer->result = local_await(&wait, transfer);
		if (transfer->result)
			return true;
		local_transferred(transfer->fd);
		if (!route(transfer, false))
			return false;
	}
	return true;
}

static bool route_receive(struct transfer *transfer)
{
	return route(transfer, false) && (transfer->result != MUST_WAIT || await_link(transfer));
}

bool event_receiving(struct transfer *transfer)
{
	return begin_transfer(transfer, false) &&
	       ((LOAD(inbox_limit) && packets_take(transfer)) || route_receive(transfer) ||
		packets_take(transfer));
}

ssize_t event_transferred(int fd, ssize_t result)
{
	local_transferred(fd);
	/* A socket that has failed must not go on accepting writes. */
	if (result < 0 && errno != EAGAIN && (socket_state(fd) & SOCKET_MANAGED))
		event_configuring(fd);
	/* Once we have had its error, the kernel shows a clean end. */
	return !result && sockets_are_tracked() ? with_errno(late_error(fd)) : result;
}
