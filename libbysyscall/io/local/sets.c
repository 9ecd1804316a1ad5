// SPDX-License-Identifier: MIT
/* What is in the program's epoll sets. A socket gets a link only if we would see each wait. */
#include "internal.h"

/* A TLS address, which names the thread even if it has no loop. */
#define THIS_THREAD ((const void *)&own_loop)

bool endpoint_is_followed(int fd)
{
	const struct endpoint *endpoint = endpoint_at(fd), *set = endpoint_find(set_of(fd));

	return !LOAD(endpoint->is_unfollowed) &&
	       (!set || (!(endpoint->event.events & EPOLLONESHOT) && !LOAD(set->is_unfollowed) &&
			 !(socket_state(endpoint->set) & SOCKET_PLAIN) &&
			 (LOAD(set->waiter) ?: THIS_THREAD) == THIS_THREAD));
}

/* Those of other threads, or with @hub NULL, all. */
static void release_members(int set, const struct hub *hub)
{
	for (int i = 0; i < LOAD(locals->link_limit); i++) {
		const struct hub *owner = LOAD(locals->links[i].hub);
		const int fd = LOAD(locals->links[i].fd);

		if (owner && owner != hub && set_of(fd) == set)
			local_release(fd);
	}
}

void local_bypassing(int fd)
{
	struct endpoint *set = endpoint_find(fd);

	if (set && LOAD(set->is_set) &&
	    !__atomic_exchange_n(&set->is_unfollowed, true, __ATOMIC_SEQ_CST))
		release_members(fd, NULL);
}

/* We keep one registration, and a release may have to make it again. */
static bool is_unrecordable(int fd, int set)
{
	return !endpoint_make(set) || (set_of(fd) >= 0 && set_of(fd) != set);
}

void local_registering(int fd, int set)
{
	if (link_find(fd) && is_unrecordable(fd, set))
		local_release(fd);
}

void local_registered(int fd, int set, const struct epoll_event *event)
{
	struct endpoint *endpoint = endpoint_make(fd);
	struct hold hold;
	struct link *link;

	if (!endpoint)
		return;
	local_bypassing(fd);
	link = link_enter(&hold, fd);
	if (is_unrecordable(fd, set)) {
		STORE(endpoint->is_unfollowed, true);
	} else {
		struct endpoint *holder = endpoint_at(set);

		STORE(holder->is_set, true);
		/* It was put in another set while it was still empty. */
		if (holder->is_registered)
			STORE(holder->is_unfollowed, true);
		endpoint->is_registered = event;
		endpoint->set = set;
		endpoint->set_generation = holder->generation;
		endpoint->event = event ? *event : endpoint->event;
	}
	if (!link)
		return;
	/* As for the kernel, what is there already is an edge. */
	if (link_is_joined(link)) {
		link->reported_head = link_unread(link).tail;
		link_make_recent(link);
	}
	hub_leave(&hold);
	if (hold.hub != hub_own() || !endpoint_is_followed(fd))
		local_release(fd);
}

void set_note_waiter(int set)
{
	struct endpoint *endpoint = endpoint_at(set);
	const void *before = LOAD(endpoint->waiter);

	if (likely(before == THIS_THREAD || LOAD(endpoint->is_unfollowed)))
		return;
	STORE(endpoint->is_set, true);
	if (__atomic_exchange_n(&endpoint->waiter, THIS_THREAD, __ATOMIC_SEQ_CST))
		local_bypassing(set);
	else
		release_members(set, hub_own());
}
