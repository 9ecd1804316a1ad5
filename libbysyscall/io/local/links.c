// SPDX-License-Identifier: MIT
/* A link's life: its lock, its descriptors, and the ways in which it ends. */
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "internal.h"
#include "io/tcp/tcp.h"

/* Our descriptors lie above select()'s range if they can, and always well above the program's. */
#define USUAL_FLOOR 1024U
#define ROOM_BELOW_FLOOR 128
#define ROOM_ABOVE_FLOOR 64

#define FIRST_CREDIT 64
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

struct locals *locals;

bool local_prepare(void)
{
	return memory_reserve(&locals, sizeof(*locals));
}

static void lock(int *word)
{
	if (!__atomic_compare_exchange_n(word, &(int){ 0 }, 1, false, __ATOMIC_ACQUIRE,
					 __ATOMIC_RELAXED))
		while (__atomic_exchange_n(word, 2, __ATOMIC_ACQUIRE))
			sys(SYS_futex, word, FUTEX_WAIT_PRIVATE, 2, NULL);
}

static void unlock(int *word)
{
	if (__atomic_exchange_n(word, 0, __ATOMIC_RELEASE) == 2)
		sys(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1);
}

void hub_enter(struct hold *hold, struct hub *hub)
{
	deferral_begin(&hold->deferral);
	hold->hub = hub;
	hold->was_flushing = is_flushing;
	is_flushing = true;
	lock(&hub->lock);
}

void hub_leave(struct hold *hold)
{
	unlock(&hold->hub->lock);
	is_flushing = hold->was_flushing;
	deferral_end(&hold->deferral);
}

struct link *link_enter(struct hold *hold, int fd)
{
	struct link *link = link_find(fd);
	struct hub *hub = link ? LOAD(link->hub) : NULL;

	if (!hub)
		return NULL;
	hub_enter(hold, hub);
	if (link->hub == hub && link->fd == fd)
		return link;
	hub_leave(hold);
	return NULL;
}

static int choose_floor(void)
{
	const int lowest = MAX(sockets_limit(), LOAD(locals->highest_opened)) + ROOM_BELOW_FLOOR;
	struct rlimit limit = { 0 };

	sys(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
	return MAX((int)MIN(limit.rlim_cur / 2, USUAL_FLOOR), lowest);
}

struct link *link_create(struct hub *hub, int fd)
{
	struct link *link = locals->links;

	lock(&locals->lock);
	while (link < locals->links + MOST_LINKS && LOAD(link->hub))
		link++;
	if (link < locals->links + MOST_LINKS) {
		*link = (struct link){ .fd = fd,
				       .cookie = socket_cookie(fd),
				       .credit = FIRST_CREDIT };
		if (!locals->count)
			STORE(locals->floor, choose_floor());
		STORE(locals->count, locals->count + 1);
		__atomic_store_n(&link->hub, hub, __ATOMIC_SEQ_CST);
		raise_limit(&locals->link_limit, (int)(link - locals->links) + 1);
		STORE(endpoint_at(fd)->link, link);
	} else {
		link = NULL;
	}
	unlock(&locals->lock);
	return link;
}

int link_descriptor(long fd)
{
	long moved;

	if (fd < 0)
		return 0;
	moved = sys(SYS_fcntl, fd, F_DUPFD_CLOEXEC, LOAD(locals->floor) + ROOM_ABOVE_FLOOR);
	sys(SYS_close, fd);
	return moved < 0 ? 0 : (int)moved;
}

static void close_own(int *fd)
{
	if (*fd)
		sys(SYS_close, *fd);
	STORE(*fd, 0);
}

bool link_join(struct link *link)
{
	struct epoll_event event = { EPOLLOUT | EPOLLET, { .ptr = link } };
	struct hub *hub = link->hub;

	if (!hub->bells)
		STORE(hub->bells, link_descriptor(sys(SYS_epoll_create1, EPOLL_CLOEXEC)));
	if (!hub->bells || sys(SYS_epoll_ctl, hub->bells, EPOLL_CTL_ADD, link->bell, &event))
		return false;
	link->meeting.stage = MEETING_OVER;
	meeting_end(link);
	STORE(endpoint_at(link->fd)->reason, NULL);
	endpoint_at(link->fd)->searches = endpoint_at(link->fd)->wait = 0;
	STORE(hub->joined, hub->joined + 1);
	link_make_recent(link);
	return true;
}

/* The peer holds our bell too, so to close it would not take it out of the set. */
static void link_free(struct link *link)
{
	struct hub *hub = link->hub;

	for (unsigned int i = 0; link->is_recent && i < hub->recent_count; i++)
		if (hub->recent[i] == link)
			hub->recent[i] = hub->recent[--hub->recent_count];
	if (link_is_joined(link)) {
		sys(SYS_epoll_ctl, hub->bells, EPOLL_CTL_DEL, link->bell, NULL);
		STORE(hub->joined, hub->joined - 1);
	}
	if (!hub->joined)
		close_own(&hub->bells);
	meeting_end(link);
	close_own(&link->bell);
	close_own(&link->peers_bell);
	lane_unmap(link->in.lane);
	lane_unmap(link->out.lane);
	STORE(endpoint_at(link->fd)->link, NULL);
	lock(&locals->lock);
	STORE(link->hub, NULL);
	STORE(locals->count, locals->count - 1);
	unlock(&locals->lock);
}

/*
 * A read wakes those who wait to write. Unlike a write, it can refuse to block whatever the peer
 * does to the eventfd. If it fails, the flusher finds the bytes unread.
 */
void link_ring(struct link *link)
{
	uint64_t count;

	sys(SYS_preadv2, link->peers_bell, (&(struct iovec){ &count, sizeof(count) }), 1, -1L, 0,
	    RWF_NOWAIT);
}

/* If the socket was closed unseen, the reader finds the bytes at its end of file. */
void link_take_back(struct link *link)
{
	const struct run run =
		link->out.is_open ? outlet_take_back(&link->out) : (struct run){ .size = 0 };

	if (!run.size || socket_cookie(link->fd) != link->cookie)
		return;
	stream_send_whole(link->fd, lane_bytes(link->out.lane, run), run.size);
	/* A reader that was killed had no chance to reset the connection over these bytes. */
	if (!LOAD(link->out.lane->is_ended) && option_get(link->fd, SOL_SOCKET, SO_ERROR) > 0)
		stream_fail(link->fd, -ECONNRESET);
}

/* Whether the kernel lacks some of its input: in the lane, or on the way from there. */
static bool holds_input(struct link *link)
{
	const struct run run = link_is_joined(link) ? link_unread(link) : (struct run){ 0 };

	return (run.size && run.state != LANE_CLOSED) || link->in.promised;
}

/* The flusher may not call libc. */
static uint64_t true_time(void)
{
	struct timespec now = { 0 };

	sys(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
	return nanoseconds(&now);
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

/*
 * The writer is dead, and only the kernel can give its last bytes to whatever reads next. So the
 * socket connects to itself, and sends them and an end of file.
 */
static void rescue_input(struct link *link)
{
	const struct run run = link_unread(link);
	const int fd = link->fd, error = option_get(fd, SOL_SOCKET, SO_ERROR);
	struct sockaddr_in6 name = { .sin6_family = AF_UNSPEC };
	socklen_t size = sizeof(name);

	sys(SYS_getsockname, fd, &name, &size);
	connection_reset(fd);
	name.sin6_port = 0;
	sys(SYS_bind, fd, &name, size);
	sys(SYS_getsockname, fd, &name, &size);
	sys(SYS_connect, fd, &name, size);
	stream_send_whole(fd, lane_bytes(link->in.lane, run), run.size);
	sys(SYS_shutdown, fd, SHUT_WR);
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
	struct link *link = link_enter(&hold, fd);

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
	if (endpoint && is_gone)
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

/* It may be on the flusher's thread. Returns whether any call of @visit returned true. */
static bool for_each_link(bool (*visit)(struct link *link))
{
	bool is_so = false;

	for (int i = 0; locals && i < __atomic_load_n(&locals->link_limit, __ATOMIC_SEQ_CST); i++) {
		struct link *link = &locals->links[i];
		struct hub *hub = __atomic_load_n(&link->hub, __ATOMIC_SEQ_CST);

		if (!hub)
			continue;
		lock(&hub->lock);
		is_so |= LOAD(link->hub) == hub && visit(link);
		unlock(&hub->lock);
	}
	return is_so;
}

static bool watch(struct link *link)
{
	const struct run unread = outlet_unread(&link->out);
	const bool is_neglected =
		unread.size && link->watched.size && unread.tail == link->watched.tail;

	link->watched = unread;
	if (is_neglected) {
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
