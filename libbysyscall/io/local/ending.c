// SPDX-License-Identifier: MIT
/* How bytes go back to the socket, and the ways in which a link ends. */
#include "internal.h"
#include "io/tcp/tcp.h"

#define COST_OF_NEGLECT 96
#define IDLE_TICKS 25
#define FEWEST_CALLS 8 /* in that time */
#define MOST_FAILURES 6

/*
 * How long we wait for a peer to take its bytes back. After waiting for over 1% of the time, we
 * make no new links, and give the rest only the few ticks that a running writer needs.
 */
#define LEAST_PATIENCE (50 * MILLISECOND)
#define PATIENCE (250 * MILLISECOND)
#define COST_OF_WAITING 100

static void link_free(struct link *link)
{
	meeting_end(link);
	link_destroy(link);
}

/* If the socket was closed unseen, the reader finds the bytes at its end of file. */
void link_take_back(struct link *link)
{
	const struct run run =
		link->out.is_open ? outlet_take_back(&link->out) : (struct run){ .size = 0 };

	if (!run.size || socket_cookie(link->fd) != link->cookie)
		return;
	transport_of(link->fd)->send_whole(link->fd, lane_bytes(link->out.lane, run), run.size,
					   !LOAD(link->out.lane->is_ended));
	outlet_note_resent(&link->out);
}

/* Whether the kernel lacks some of its input: in the lane, or on the way from there. */
static bool holds_input(struct link *link)
{
	const struct run run = link_is_joined(link) ? link_unread(link) : (struct run){ 0 };

	return (run.size && run.state != LANE_CLOSED) || link->in.promised;
}

static void stop_using(struct link *link, const char *why)
{
	if (link->is_ended)
		return;
	link->is_ended = true;
	link->ended_at = true_time();
	STORE(endpoint_at(link->fd)->reason, why);
	link_take_back(link);
	if (link->in.lane)
		__atomic_store_n(&link->in.lane->is_ended, true, __ATOMIC_SEQ_CST);
	if (link->out.lane)
		__atomic_store_n(&link->out.lane->is_ended, true, __ATOMIC_SEQ_CST);
	if (link_is_joined(link) && link_unread(link).size)
		link_ring(link);
}

void link_end(struct link *link, const char *why)
{
	stop_using(link, why);
	if (!holds_input(link))
		link_free(link);
}

void link_give_up(struct link *link, const char *why)
{
	struct endpoint *endpoint = endpoint_at(link->fd);

	if (!link->is_ended && socket_cookie(link->fd) == link->cookie) {
		endpoint->wait = 1000U << endpoint->failures;
		endpoint->failures += endpoint->failures < MOST_FAILURES;
		meeting_withdraw(link->fd);
	}
	link_end(link, why);
}

bool local_end(int fd)
{
	struct hold hold;
	struct link *link = link_enter(&hold, fd);

	if (link) {
		link_end(link, NULL);
		hub_leave(&hold);
	}
	return link;
}

bool links_are_too_slow(void)
{
	const uint64_t debt = LOAD(locals->impatient_until);

	return debt && debt > true_time() + PATIENCE * COST_OF_WAITING;
}

/* Returns false if it has waited long enough for a link that ended at this time. */
static bool nap_for_input(int fd, uint64_t ended_at)
{
	const uint64_t start = true_time(), debt = LOAD(locals->impatient_until);

	if (start - ended_at > (links_are_too_slow() ? LEAST_PATIENCE : PATIENCE))
		return false;
	sys(SYS_ppoll, (&(struct pollfd){ fd, POLLIN, 0 }), 1,
	    &(struct timespec){ .tv_nsec = MILLISECOND }, NULL, 0);
	STORE(locals->impatient_until,
	      (debt > start ? debt : start) + (true_time() - start) * COST_OF_WAITING);
	return true;
}

static bool has_ended_empty(int fd)
{
	struct pollfd entry = { fd, POLLRDHUP, 0 };

	return sys(SYS_ppoll, &entry, 1, &(struct timespec){ 0 }, NULL, 0) == 1 &&
	       !queued_input(fd);
}

/* The writer is dead, and only the kernel can give its last bytes to whatever reads next. */
static void rescue_input(struct link *link)
{
	const struct run run = link_unread(link);
	const int fd = link->fd, error = option_get(fd, SOL_SOCKET, SO_ERROR);

	transport_of(fd)->refill(fd, lane_bytes(link->in.lane, run), run.size);
	if (socket_cookie(fd) != link->cookie && set_of(fd) >= 0)
		sys(SYS_epoll_ctl, set_of(fd), EPOLL_CTL_ADD, fd, &endpoint_at(fd)->event);
	if (error > 0)
		stream_fail(fd, -error);
}

/* Once this returns, the socket may be read in ways that we do not see. */
void link_release(int fd)
{
	uint64_t ended_at;

	for (bool is_patient = true;; is_patient = nap_for_input(fd, ended_at)) {
		struct hold hold;
		struct link *link = link_enter(&hold, fd);
		bool must_wait;

		if (!link)
			return;
		stop_using(link,
			   "it has just forked, or used the socket in a way that is not served");
		ended_at = link->ended_at;
		must_wait = holds_input(link) && socket_cookie(fd) == link->cookie;
		if (must_wait && has_ended_empty(fd)) {
			if (inlet_outlives_socket(&link->in, fd))
				rescue_input(link);
			must_wait = false;
		}
		must_wait &= is_patient;
		if (!must_wait)
			link_free(link);
		hub_leave(&hold);
		if (!must_wait)
			return;
	}
}

void local_release(int fd)
{
	if (local_manages(fd))
		socket_release(fd, 0);
}

/* To close with input unread resets the connection. */
static void drop_input(struct link *link)
{
	const struct run run = link_unread(link);
	const struct linger at_once = { true, 0 };

	if (!run.size)
		return;
	/* If this fails, the writer is sending them, and the reset meets them on their way. */
	inlet_consume(&link->in, run, run.size);
	sys(SYS_setsockopt, link->fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
}

void local_closing(int fd, bool is_gone)
{
	struct endpoint *endpoint = endpoint_find(fd);
	struct hold hold;
	struct link *link;

	/* Nothing but input in the kernel makes a Unix socket reset. */
	if (!is_gone && link_find(fd) && LOAD(endpoint->is_unix))
		link_release(fd);
	link = link_enter(&hold, fd);
	if (link) {
		if (link_is_joined(link) && !is_gone && socket_cookie(fd) == link->cookie)
			drop_input(link);
		stop_using(link, NULL);
		link_free(link);
		hub_leave(&hold);
	}
	if (endpoint &&
	    (socket_find(fd) || LOAD(endpoint->is_registered) || LOAD(endpoint->is_set)))
		*endpoint = (struct endpoint){ .generation = endpoint->generation + 1 };
	if (locals && is_gone && (unsigned int)fd < MOST_SOCKETS)
		raise_limit(&locals->highest_opened, fd);
	local_reaching(fd);
}

void local_reaching(int fd)
{
	if (!links_exist() || fd < LOAD(locals->floor))
		return;
	links_end();
	for (int i = 0; i < LOAD(locals->link_limit); i++)
		if (LOAD(locals->links[i].hub))
			link_release(LOAD(locals->links[i].fd));
}

static bool watch(struct link *link)
{
	const struct run unread = outlet_unread(&link->out);
	const bool is_neglected =
		unread.size && link->watched.size && unread.tail == link->watched.tail;

	link->watched = unread;
	if (is_neglected) {
		note_delay(2 * WATCH_INTERVAL); /* at most */
		link_take_back(link);
		link->credit -= COST_OF_NEGLECT;
	}
	if (link->is_ended || (link->out.lane && LOAD(link->out.lane->is_ended))) {
		link_end(link, PEER_LEFT);
		return link->hub && link->ticks++ < 2 * IDLE_TICKS;
	}
	if (link->credit < 0) {
		link_give_up(link, "the other end reads too late, or in a way that is not seen");
	} else if (++link->ticks == IDLE_TICKS) {
		const bool is_idle = link->calls < FEWEST_CALLS;

		link->ticks = link->calls = 0;
		if (is_idle)
			link_end(link, NULL);
	}
	return true;
}

bool links_watch(void)
{
	return for_each_link(watch);
}

static bool end(struct link *link)
{
	link_end(link,
		 "it has just forked or changed its privileges, which ends the library's thread");
	return true;
}

void links_end_from_flusher(void)
{
	for_each_link(end);
}

void links_end(void)
{
	struct deferral deferral;

	deferral_begin(&deferral);
	for_each_link(end);
	deferral_end(&deferral);
}
