// SPDX-License-Identifier: MIT
/* Which sockets are worth a link, and can have one. */
#include <fcntl.h>
#include <sys/param.h>

#include "internal.h"

/* In milliseconds. A slower connection would not repay the flusher's ticks. */
#define HOT_TIME 125
/* The peer gets hot at about the time that we do, so the first searches come sooner. */
#define SEARCH_INTERVAL(searches) MIN(1U << 3 * (searches), 1000)
#define PROMPT_SEARCHES 4
/* To find a Unix socket, the kernel goes through them all. So slow searches are made less often. */
#define WAIT_AFTER(nanoseconds) MIN((nanoseconds) / MICROSECOND * 10, 8000)
/* It must be sure to take a whole lane back. A Unix packet is at most 64 bytes under half of it. */
#define SMALLEST_SEND_BUFFER (2 * ((int)LANE_BYTES + 64))

void local_claim_bequest(int fd)
{
	if (!(socket_state(fd) & SOCKET_OWN) && children_inherit_alone(fd))
		socket_release(fd, SOCKET_OWN | SOCKET_STREAM);
}

static const char *why_not_ours(int fd)
{
	local_claim_bequest(fd);
	if (!(socket_state(fd) & SOCKET_OWN))
		return "the socket was inherited, and another process may hold it";
	if (socket_state(fd) & SOCKET_SHARED)
		return SHARED_BY_EXEC;
	if ((socket_state(fd) & SOCKET_FORKED) && children_may_hold_sockets())
		return SHARED_BY_FORK;
	return NULL;
}

static const char *why_unfit(int fd)
{
	if (transport_of(fd)->has_awkward_option(fd) || (sys(SYS_fcntl, fd, F_GETFL) & O_ASYNC) ||
	    option_get(fd, SOL_SOCKET, SO_SNDBUF) < SMALLEST_SEND_BUFFER)
		return AWKWARD_OPTION;
	if (!endpoint_is_followed(fd))
		return "its epoll set is one-shot, nested or shared, or it is in two";
	return NULL;
}

static const char *why_not(int fd)
{
	const bool is_unix = option_get(fd, SOL_SOCKET, SO_DOMAIN) == AF_UNIX;
	const char *why;

	STORE(endpoint_at(fd)->is_unix, is_unix);
	if ((!is_unix && option_get(fd, SOL_SOCKET, SO_PROTOCOL) != IPPROTO_TCP) ||
	    option_get(fd, SOL_SOCKET, SO_TYPE) != SOCK_STREAM) {
		STORE(endpoint_at(fd)->is_unfollowed, true);
		return OTHER_PROTOCOL;
	}
	if (links_are_too_slow())
		return "its links have often ended with input unread, which keeps it waiting";
	if (!is_unix && tcp_mean_packet_size(fd) > LANE_BYTES / 4)
		return TOO_LONG;
	why = why_not_ours(fd) ?: why_unfit(fd);
	return why ?: meeting_find_peer(fd);
}

bool local_look(struct socket *socket, int fd)
{
	struct endpoint *endpoint = endpoint_make(fd);
	const uint64_t start = read_clock(CLOCK_MONOTONIC);
	const uint32_t now = start / MILLISECOND;
	const uint32_t elapsed = endpoint ? now - endpoint->looked_at : 0;
	struct deferral deferral;

	STORE(socket->calls_since_look, 0);
	if (!endpoint)
		return false;
	endpoint->looked_at = now;
	endpoint->wait -= elapsed < endpoint->wait ? elapsed : endpoint->wait;
	if (endpoint->wait || (elapsed > HOT_TIME && !CHECKED) || LOAD(endpoint->link) ||
	    (LOAD(endpoint->is_unfollowed) && LOAD(endpoint->reason)) || !mode_is_on(MODE_LOCAL) ||
	    flusher_is_paused() || flusher_is_resting())
		return false;
	endpoint->wait = SEARCH_INTERVAL(endpoint->searches);
	endpoint->searches += endpoint->searches < PROMPT_SEARCHES;
	if (!modes_check_seccomp() || !memory_reserve(&hubs, MOST_LOOPS * sizeof(*hubs)))
		return false;
	deferral_begin(&deferral);
	STORE(endpoint->reason, why_not(fd));
	deferral_end(&deferral);
	if (endpoint->is_unix && endpoint->searches == PROMPT_SEARCHES)
		endpoint->wait += WAIT_AFTER(read_clock(CLOCK_MONOTONIC) - start);
	return !LOAD(endpoint->reason);
}

void local_start_afresh(int fd)
{
	struct endpoint *endpoint = endpoint_find(fd);

	if (endpoint)
		endpoint->wait = endpoint->searches = endpoint->failures = 0;
}

const char *local_reason(int fd)
{
	const char *why = endpoint_find(fd) ? LOAD(endpoint_at(fd)->reason) : NULL;

	if (socket_state(fd) & SOCKET_PLAIN)
		return socket_reason(fd);
	return why || link_find(fd) ? why : "its connections are short or quiet" MORE_LOAD;
}
