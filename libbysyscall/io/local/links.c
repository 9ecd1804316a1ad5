// SPDX-License-Identifier: MIT
/* A link's life: its lock, its descriptors and its bell. */
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "internal.h"

/* Our descriptors lie above select()'s range if they can, and always well above the program's. */
#define USUAL_FLOOR 1024U
#define ROOM_BELOW_FLOOR 128
#define ROOM_ABOVE_FLOOR 64

#define FIRST_CREDIT 64

struct locals *locals;
struct hub *hubs;
struct endpoint *endpoint_blocks[MOST_SOCKETS / ENDPOINTS_PER_BLOCK];

bool local_prepare(void)
{
	return memory_reserve(&locals, sizeof(*locals));
}

struct endpoint *endpoint_reserve(int fd)
{
	/* What we fail to note now, we must not act on later. */
	if ((unsigned int)fd < MOST_SOCKETS && locals &&
	    !memory_reserve(&endpoint_blocks[fd / ENDPOINTS_PER_BLOCK],
			    ENDPOINTS_PER_BLOCK * sizeof(struct endpoint)))
		modes_stand_aside(MODE_LOCAL, "there is no memory to keep track of its sockets");
	return endpoint_find(fd);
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
	int usual;

	sys(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
	usual = (int)MIN(limit.rlim_cur / 2, USUAL_FLOOR);
	/* PostgreSQL takes them all once, only to count them. */
	return lowest + 2UL * ROOM_ABOVE_FLOOR > limit.rlim_cur ? usual : MAX(usual, lowest);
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
				       .out.transport = transport_of(fd),
				       .in.transport = transport_of(fd),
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

void link_make_recent(struct link *link)
{
	if (LOAD(link->in.lane->is_armed))
		STORE(link->in.lane->is_armed, false);
	if (link->is_recent)
		return;
	link->is_recent = true;
	link->empty_turns = 0;
	link->hub->recent[link->hub->recent_count++] = link;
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
	STORE(endpoint_at(link->fd)->reason, NULL);
	endpoint_at(link->fd)->searches = endpoint_at(link->fd)->wait = 0;
	STORE(hub->joined, hub->joined + 1);
	link_make_recent(link);
	return true;
}

/* The peer holds our bell too, so to close it would not take it out of the set. */
void link_destroy(struct link *link)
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

bool for_each_link(bool (*visit)(struct link *link))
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
