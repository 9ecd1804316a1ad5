// SPDX-License-Identifier: MIT
/* We never change the program's epoll sets. We add the events of the lanes to the kernel's. */
#include "internal.h"

/* After so many a link is armed and forgotten, so that a turn costs only for its busy sockets. */
#define MOST_EMPTY_TURNS 128

static bool is_wanted(const struct link *link, int set)
{
	return set_of(link->fd) == set && (endpoint_at(link->fd)->event.events & READABLE);
}

static bool is_event(const struct link *link, struct run run)
{
	return run.size && (!(endpoint_at(link->fd)->event.events & EPOLLET) ||
			    run.tail + run.size != link->reported_head);
}

static bool has_event(struct link *link, int set)
{
	return is_event(link, link_unread(link)) && is_wanted(link, set);
}

/* Returns false if a link has an event. */
static bool arm_members(struct hub *hub, int set)
{
	struct hold hold;
	bool are_quiet = true;

	hub_enter(&hold, hub);
	for (unsigned int i = 0; i < hub->recent_count && are_quiet; i++)
		are_quiet = !has_event(hub->recent[i], set);
	for (unsigned int i = 0; i < hub->recent_count && are_quiet; i++)
		if (is_wanted(hub->recent[i], set))
			STORE(hub->recent[i]->in.lane->is_armed, true);
	/* One fence for all, so that their cache misses overlap. */
	if (are_quiet)
		__atomic_thread_fence(__ATOMIC_SEQ_CST);
	for (unsigned int i = 0; i < hub->recent_count && are_quiet; i++)
		are_quiet = !has_event(hub->recent[i], set);
	hub_leave(&hold);
	return are_quiet;
}

/* An edge reports all that is true of the socket. A level's has come from the kernel already. */
static uint32_t other_events(const struct link *link, uint32_t wanted)
{
	struct pollfd entry = { link->fd, (short)(wanted & (WRITABLE | POLLRDHUP)), 0 };

	if (!(wanted & EPOLLET) || !(wanted & WRITABLE))
		return 0;
	if (link->out.is_open)
		return wanted & WRITABLE;
	sys(SYS_ppoll, &entry, 1, &(struct timespec){ 0 }, NULL, 0);
	return entry.revents;
}

struct results {
	struct epoll_event *events;
	int from_kernel, count, room;
};

static void report(struct link *link, struct run run, struct results *results)
{
	const struct epoll_event wanted = endpoint_at(link->fd)->event;
	struct epoll_event *event = results->events;

	while (event < results->events + results->from_kernel && event->data.u64 != wanted.data.u64)
		event++;
	if (event == results->events + results->from_kernel) {
		event = results->events + results->count;
		if (!is_event(link, run))
			return;
		if (results->count == results->room) {
			link->hub->is_crowded_out |= results->count == results->from_kernel;
			return;
		}
		*event = (struct epoll_event){ other_events(link, wanted.events), wanted.data };
		results->count++;
	}
	event->events |= wanted.events & READABLE;
	if (run.state != LANE_CLOSED)
		link->reported_head = run.tail + run.size;
	link_promise(link);
}

static void forget_quiet_links(struct hub *hub)
{
	for (unsigned int i = hub->recent_count; i--;) {
		struct link *link = hub->recent[i];

		if (link->empty_turns > MOST_EMPTY_TURNS && link_arm(link)) {
			link->is_recent = false;
			hub->recent[i] = hub->recent[--hub->recent_count];
		}
	}
}

/* Where there is not room for all, the next turn begins with those that were left out. */
static void add_events(struct hub *hub, int set, bool may_have_rung, struct results *results)
{
	const unsigned int first = hub->next_to_report;
	struct hold hold;

	hub_enter(&hold, hub);
	hub->is_crowded_out = false;
	if (may_have_rung)
		hub_answer_bells(hub);
	for (unsigned int i = 0; i < hub->recent_count; i++) {
		const unsigned int at = (first + i) % hub->recent_count;
		struct link *link = hub->recent[at];
		const struct run run = link_unread(link);

		link_make_recent(link);
		link->empty_turns = run.size ? 0 : link->empty_turns + 1;
		if (link->empty_turns || !is_wanted(link, set))
			continue;
		if (results->count < results->room)
			hub->next_to_report = at + 1;
		report(link, run, results);
	}
	forget_quiet_links(hub);
	hub_leave(&hold);
}

bool local_epoll(struct wait *wait, int set, struct epoll_event *events, int room)
{
	struct results results = { events, 0, 0, room };
	struct hub *hub;
	bool must_ask;

	if (!endpoint_make(set))
		return false;
	set_note_waiter(set);
	hub = hub_own();
	if (!hub || !LOAD(hub->joined) || LOAD(endpoint_at(set)->is_unfollowed) || room <= 0 ||
	    !wait_is_valid(wait) ||
	    !memory_is_writable(events, (room < MOST_LINKS ? room : MOST_LINKS) * sizeof(*events)))
		return false;
	results.room = room < MOST_LINKS ? room : MOST_LINKS;
	do {
		struct pollfd fds[2] = { { set, POLLIN, POLLIN } };

		if (!wait_may_sleep(wait) || !arm_members(hub, set))
			fds[1].revents = (short)(LOAD(hub->joined) > LOAD(hub->recent_count));
		else if ((wait->result = wait_for_bell(wait, hub, fds, 1)) < 0)
			return true;
		room = fds[0].revents ? results.room - hub->is_crowded_out : 0;
		wait->result = room ? NEXT(epoll_wait)(set, events, room, 0) : 0;
		if (wait->result < 0)
			return true;
		results.count = results.from_kernel = wait->result;
		add_events(hub, set, fds[1].revents, &results);
		must_ask = fds[0].revents && !room;
	} while (!results.count && (must_ask || wait_may_sleep(wait)));
	wait->result = results.count;
	return true;
}
