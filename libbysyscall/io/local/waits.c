// SPDX-License-Identifier: MIT
/* Sleeping for the program's descriptors and our bells at once: poll(), select() and a read. */
#include <string.h>

#include "internal.h"

/* We copy the list to the stack. */
#define MOST_POLLED 256
#define BELLS_AT_ONCE 64
#define SECONDS_FOR_A_PROMISE 2

uint32_t link_promise(struct link *link)
{
	const struct run run = link_unread(link);

	if (run.state != LANE_CLOSED && run.size > link->in.promised)
		link->in.promised = run.size;
	return run.size;
}

/* A peer that keeps ringing gets no more rounds than one that has rung once. */
void hub_answer_bells(struct hub *hub)
{
	struct epoll_event events[BELLS_AT_ONCE];
	long count = BELLS_AT_ONCE;

	for (int i = 0; i < MOST_LINKS / BELLS_AT_ONCE && count == BELLS_AT_ONCE && hub->bells;
	     i++) {
		count = sys(SYS_epoll_pwait, hub->bells, events, BELLS_AT_ONCE, 0, NULL, 0);
		/* The program has closed it unseen. Its links are then neglected, and end. */
		if (count < 0)
			STORE(hub->bells, 0);
		for (long j = 0; j < count; j++) {
			struct link *link = events[j].data.ptr; /* NOLINT(clang-analyzer-core.*) */

			link_make_recent(link);
			if (LOAD(link->out.lane->is_ended))
				link_end(link, PEER_LEFT);
		}
	}
}

bool wait_is_valid(const struct wait *wait)
{
	const struct timespec *timeout = wait->timeout;

	return !timeout || (memory_is_readable(timeout, sizeof(*timeout)) && timeout->tv_sec >= 0 &&
			    (uint64_t)timeout->tv_nsec < SECOND);
}

bool wait_may_sleep(const struct wait *wait)
{
	return !wait->is_over &&
	       (!wait->timeout || wait->timeout->tv_sec || wait->timeout->tv_nsec);
}

struct timespec wait_time_left(const struct wait *wait)
{
	struct timespec left = *wait->timeout, spent;

	if (!wait->has_slept)
		return left;
	give_timespec(&spent, read_clock(CLOCK_MONOTONIC) - wait->start);
	left.tv_sec -= spent.tv_sec + (left.tv_nsec < spent.tv_nsec);
	left.tv_nsec = (long)((left.tv_nsec - spent.tv_nsec + SECOND) % SECOND);
	return left.tv_sec < 0 || wait->is_over ? no_time : left;
}

int wait_for_bell(struct wait *wait, struct hub *hub, struct pollfd *fds, unsigned int count)
{
	const struct timespec left = wait->timeout ? wait_time_left(wait) : no_time;
	int found;

	if (!wait->has_slept) {
		wait->has_slept = true;
		wait->start = wait->timeout ? read_clock(CLOCK_MONOTONIC) : 0;
		wait->signals = signal_counts;
	} else if (wait->signals.handled != signal_counts.handled) {
		return (int)with_errno(-EINTR);
	}
	fds[count] = (struct pollfd){ LOAD(hub->bells) ?: -1, POLLIN, 0 };
	found = NEXT(ppoll)(fds, count + 1, wait->timeout ? &left : NULL, wait->mask);
	wait->is_over = !found || (wait->timeout && !left.tv_sec && !left.tv_nsec);
	return found > 0 ? found - !!fds[count].revents : found;
}

/* Under its hub's lock. */
static struct link *polled_link(const struct hub *hub, const struct pollfd *entry)
{
	struct link *link = link_find(entry->fd);

	return link && LOAD(link->hub) == hub && link_is_joined(link) && (entry->events & READABLE)
		       ? link
		       : NULL;
}

/* Returns false if one has input, which the program will be told of. */
static bool arm_polled(struct hub *hub, const struct pollfd *fds, unsigned int count,
		       bool may_sleep)
{
	struct hold hold;
	struct link *link;
	bool are_empty = true;

	hub_enter(&hold, hub);
	for (unsigned int i = 0; i < count && are_empty; i++)
		are_empty = !(link = polled_link(hub, &fds[i])) || !link_unread(link).size;
	for (unsigned int i = 0; i < count && are_empty && may_sleep; i++)
		are_empty = !(link = polled_link(hub, &fds[i])) || link_arm(link);
	hub_leave(&hold);
	return are_empty;
}

static int add_polled(struct hub *hub, struct pollfd *fds, unsigned int count, int found)
{
	struct hold hold;

	hub_enter(&hold, hub);
	if (fds[count].revents)
		hub_answer_bells(hub);
	for (struct pollfd *entry = fds; entry < fds + count; entry++) {
		struct link *link = polled_link(hub, entry);

		if (!link)
			continue;
		link_make_recent(link);
		if (link_promise(link)) {
			found += !entry->revents;
			entry->revents = (short)(entry->revents | (entry->events & READABLE));
		}
	}
	hub_leave(&hold);
	return found;
}

/* As ppoll(). @fds has room for one more. */
static int poll_with_links(struct wait *wait, struct pollfd *fds, unsigned int count)
{
	struct hub *hub = hub_own();
	int found = 0;

	do {
		const bool are_empty = arm_polled(hub, fds, count, wait_may_sleep(wait));

		fds[count].revents = 0;
		if (are_empty && wait_may_sleep(wait))
			found = wait_for_bell(wait, hub, fds, count);
		else if (are_empty)
			found = NEXT(ppoll)(fds, count, &no_time, wait->mask);
		else
			found = (int)with_errno(
				sys(SYS_ppoll, fds, count, &(struct timespec){ 0 }, NULL, 0));
		if (found >= 0)
			found = add_polled(hub, fds, count, found);
	} while (!found && wait_may_sleep(wait));
	return found;
}

/* Whether @fd has a link of this thread's. A wait that we cannot serve ends the link. */
static bool is_linked_here(int fd, bool can_serve)
{
	const struct endpoint *endpoint = endpoint_find(fd);

	if (endpoint && LOAD(endpoint->is_set))
		local_bypassing(fd);
	if (!endpoint || !LOAD(endpoint->link))
		return false;
	if (!socket_is_ours(socket_find(fd)))
		socket_leave(fd, WHY_SEVERAL_THREADS);
	else if (!can_serve)
		socket_leave(fd, WHY_UNUSUAL_CALL);
	return LOAD(endpoint->link) && hub_own();
}

bool local_poll(struct wait *wait, struct pollfd *fds, unsigned int count)
{
	bool has_links = false;

	if (!links_exist() || count > MOST_SOCKETS || !wait_is_valid(wait) ||
	    !memory_is_writable(fds, count * sizeof(*fds)))
		return false;
	for (unsigned int i = 0; i < count; i++)
		has_links |= (fds[i].events & READABLE) &&
			     is_linked_here(fds[i].fd, count <= MOST_POLLED);
	if (has_links) {
		struct pollfd copy[count + 1];

		wait->result =
			poll_with_links(wait, memcpy(copy, fds, count * sizeof(*fds)), count);
		for (unsigned int i = 0; i < count && (wait->result >= 0 || errno == EINTR); i++)
			fds[i].revents = copy[i].revents;
	}
	return has_links;
}

/* What select() asks poll() for, and what it then counts, for each of its sets. */
static const short asked[3] = { READABLE | POLLRDBAND, WRITABLE | POLLWRBAND, POLLPRI };
static const short also_counted[3] = { POLLHUP | POLLERR, POLLERR, 0 };

/* Returns how many there are, even if that is more than fit. */
static unsigned int list_selected(int limit, fd_set *sets[3], struct pollfd *fds)
{
	unsigned int count = 0;

	for (int fd = 0; fd < limit; fd++) {
		short events = 0;

		for (int i = 0; i < 3; i++)
			if (sets[i] && (WORD_OF(sets[i], fd) & BIT_OF(fd)))
				events = (short)(events | asked[i]);
		if (events && count++ < MOST_POLLED)
			fds[count - 1] = (struct pollfd){ fd, events, 0 };
	}
	return count;
}

static bool is_selected(const struct pollfd *entry, int set)
{
	return (entry->events & asked[set]) && (entry->revents & (asked[set] | also_counted[set]));
}

/* poll() reports a hang-up that select() may not have asked for. Such an entry is dropped. */
static int count_selected(struct pollfd *fds, unsigned int count)
{
	int found = 0;

	for (struct pollfd *entry = fds; entry < fds + count; entry++) {
		const int here =
			is_selected(entry, 0) + is_selected(entry, 1) + is_selected(entry, 2);

		if (entry->revents & POLLNVAL)
			return (int)with_errno(-EBADF);
		if (entry->revents && !here)
			entry->fd = -1;
		found += here;
	}
	return found;
}

static NOINLINE bool select_with_links(struct wait *wait, int limit, fd_set *sets[3], size_t size)
{
	struct pollfd fds[MOST_POLLED + 1];
	const unsigned int count = list_selected(limit, sets, fds);
	bool has_links = false;

	for (int fd = 0; fd < limit; fd++)
		has_links |= (WORD_OF(sets[0], fd) & BIT_OF(fd)) &&
			     is_linked_here(fd, count <= MOST_POLLED);
	if (!has_links)
		return false;
	while ((wait->result = poll_with_links(wait, fds, count)) > 0 &&
	       !(wait->result = count_selected(fds, count)))
		continue;
	for (int i = 0; i < 3 && wait->result >= 0; i++) {
		if (sets[i])
			memset(sets[i], 0, size);
		for (const struct pollfd *entry = fds; sets[i] && entry < fds + count; entry++)
			if (is_selected(entry, i))
				WORD_OF(sets[i], entry->fd) |= BIT_OF(entry->fd);
	}
	return true;
}

/* The kernel reads no more of the sets than its table is long. Past FD_SETSIZE, they may end. */
bool local_select(struct wait *wait, int limit, fd_set *sets[3])
{
	size_t size;

	if (!links_exist() || !sets[0] || limit <= 0 || !wait_is_valid(wait))
		return false;
	if (limit > FD_SETSIZE) {
		for (int fd = 0; fd < limit && fd < sockets_limit(); fd++)
			if (link_find(fd) &&
			    memory_is_readable(&WORD_OF(sets[0], fd), sizeof(long)) &&
			    (WORD_OF(sets[0], fd) & BIT_OF(fd)))
				is_linked_here(fd, false);
		return false;
	}
	size = (limit + 63) / 64 * sizeof(long);
	for (int i = 0; i < 3; i++)
		if (sets[i] && !memory_is_writable(sets[i], size))
			return false;
	return select_with_links(wait, limit, sets, size);
}

/* Returns what ppoll() has, or an error. Only a handler without SA_RESTART ends an endless read. */
static long sleep_for_read(struct wait *wait, struct hub *hub, struct pollfd *fds)
{
	const int saved_errno = errno;
	long found = wait_for_bell(wait, hub, fds, 1);

	found = found < 0 ? -errno : found;
	errno = saved_errno;
	if (found != -EINTR || !wait->restarts ||
	    wait->signals.interrupting != signal_counts.interrupting)
		return found;
	wait->signals = signal_counts;
	return 0;
}

/* A program that was told of input does not expect to block, so a peer must not make it. */
static void limit_read(struct wait *wait, const struct link *link)
{
	wait->limit = link->receive_timeout;
	wait->restarts = !wait->limit.tv_sec && !wait->limit.tv_nsec;
	if (link->in.promised && (wait->restarts || wait->limit.tv_sec >= SECONDS_FOR_A_PROMISE))
		wait->limit = (struct timespec){ SECONDS_FOR_A_PROMISE, 0 };
	if (wait->limit.tv_sec || wait->limit.tv_nsec)
		wait->timeout = &wait->limit;
}

long local_await(struct wait *wait, struct transfer *transfer)
{
	struct pollfd fds[2] = { { transfer->fd, POLLIN, 0 } };
	struct hold hold;
	struct link *link = link_enter(&hold, transfer->fd);
	uint64_t cookie;
	bool must_sleep;
	long found = 0;

	if (!link)
		return 0;
	if (!wait->has_slept)
		limit_read(wait, link);
	cookie = link->cookie;
	must_sleep = link_arm(link) || link_unread(link).state != LANE_OPEN;
	hub_leave(&hold);
	if (wait->is_over)
		return -EAGAIN;
	/* Once the link has gone, libc's read would start the time-out again. */
	while (must_sleep && (found = sleep_for_read(wait, hold.hub, fds)) >= 0) {
		hub_enter(&hold, hold.hub);
		if (fds[1].revents)
			hub_answer_bells(hold.hub);
		must_sleep = link_find(transfer->fd) != link && !found && !wait->is_over;
		hub_leave(&hold);
	}
	transfer->is_readable = found > 0;
	if (found < 0 || link_find(transfer->fd) == link)
		return found < 0 ? found : 0;
	/* Another thread may have closed the socket, and the number may now be another's. */
	return socket_cookie(transfer->fd) != cookie ? -EBADF
	       : wait->is_over && !found	     ? -EAGAIN
						     : 0;
}
