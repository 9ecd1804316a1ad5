// SPDX-License-Identifier: MIT
/* Where a loop turns: we flush, show what has been read ahead as readable, and peek at the rest. */
#include <poll.h>
#include <sys/select.h>

#include "sockets.h"

#define READABLE (POLLIN | POLLRDNORM)

/* The ready sockets, on their way to one submission. */
struct turn {
	struct loop *loop;
	int fds[QUEUE_LENGTH], count;
};

static bool end_turn(void)
{
	struct loop *loop;

	if (!(LOAD(io_modes) & (MODE_COALESCE | MODE_BATCH | MODE_UDP))) {
		thread_blocking();
		return false;
	}
	loop = loop_own();
	if (loop)
		stream_turn_ends(loop);
	loop_settle(loop);
	return true;
}

/* Returns whether it is worth peeking. */
static bool begin_turn(struct turn *turn, int ready, bool may_be_in_handler)
{
	turn->loop = ready > 0 ? loop_begin_turn(ready, may_be_in_handler) : NULL;
	turn->count = 0;
	return turn->loop && turn->loop->is_busy && (LOAD(io_modes) & MODE_BATCH);
}

static void consider(struct turn *turn, int fd, bool will_hear_of_end)
{
	struct socket *socket = (unsigned int)fd < MOST_SOCKETS ? &shared->sockets[fd] : NULL;

	/*
	 * Beside a long response a peek saves less than the watchdog costs. Clearing is_read keeps
	 * a descriptor that is listed twice from being peeked at twice.
	 */
	if (socket && socket->standing == STANDING_STREAM && socket->loop == turn->loop &&
	    socket->is_read && !socket->follows_long_write && turn->count < QUEUE_LENGTH) {
		socket->is_read = false;
		socket->will_hear_of_end = will_hear_of_end;
		turn->fds[turn->count++] = fd;
	}
}

static void peek(struct turn *turn)
{
	struct loop *loop = turn->loop;
	int kept = 0;

	if (turn->count < BUSY_TURN || !loop_lock(loop))
		return;
	/* Another thread may have taken one meanwhile. */
	for (int i = 0; i < turn->count; i++)
		if (shared->sockets[turn->fds[i]].standing == STANDING_STREAM)
			turn->fds[kept++] = turn->fds[i];
	if (!loop->peek_count && loop_may_hold(loop) && queue_has_ring(loop))
		queue_peek(loop, turn->fds, kept);
	loop_unlock(loop, true);
}

/* The interest through which an inbox of @fd is to be reported to @epoll, if it is. */
static struct interest *news_for(int epoll, int fd)
{
	struct interest *interest = fd < 0 || epoll < 0 ? NULL : interest_of(fd, epoll);

	return interest && (interest->event.events & EPOLLIN) && interest->is_armed ? interest
										    : NULL;
}

static bool has_news(int epoll)
{
	if (!(LOAD(io_modes) & MODE_UDP))
		return false;
	note_waiter(epoll);
	for (int inbox = 0; inbox < inboxes_limit(); inbox++)
		if (news_for(epoll, inbox_waiting(inbox)))
			return true;
	return false;
}

static int add_news(int epoll, struct epoll_event *events, int count, int room)
{
	for (int inbox = 0; inbox < inboxes_limit(); inbox++) {
		int fd = inbox_waiting(inbox), at = 0;
		struct interest *known = news_for(epoll, fd);

		while (known && at < count && events[at].data.u64 != known->event.data.u64)
			at++;
		if (!known || at == room)
			continue;
		if (at == count)
			events[count++] = (struct epoll_event){ 0, known->event.data };
		events[at].events |= EPOLLIN;
		known->is_armed = !(known->event.events & (EPOLLET | EPOLLONESHOT));
		/* The kernel does not know that its one shot has been fired. */
		if (known->event.events & EPOLLONESHOT)
			sys(SYS_epoll_ctl, epoll, EPOLL_CTL_MOD, fd,
			    (&(struct epoll_event){ EPOLLONESHOT, known->event.data }));
	}
	return count;
}

/* An end that came with the data makes no edge of its own, and only EPOLLRDHUP would show it. */
static bool is_end_yet_to_come(int fd, uint32_t reported)
{
	return (registrations[fd].first.event.events & (EPOLLET | EPOLLRDHUP)) != EPOLLET &&
	       !(reported & (EPOLLHUP | EPOLLRDHUP));
}

static int after_epoll(int epoll, struct epoll_event *events, int count, int room)
{
	struct turn turn;
	bool peeks;

	if (count >= 0 && (LOAD(io_modes) & MODE_UDP))
		count = add_news(epoll, events, count, room);
	peeks = begin_turn(&turn, count, false);
	for (int i = 0; i < count && (peeks || (LOAD(io_modes) & MODE_UDP)); i++) {
		int fd = registered_descriptor(epoll, events[i].data.u64);

		if (fd < 0)
			continue;
		if (registrations[fd].first.event.events & EPOLLONESHOT)
			registrations[fd].first.is_armed = false;
		if (peeks && (events[i].events & EPOLLIN) && !(events[i].events & EPOLLERR))
			consider(&turn, fd, is_end_yet_to_come(fd, events[i].events));
	}
	if (peeks)
		peek(&turn);
	return count;
}

static int wrap_epoll_pwait(int epoll, struct epoll_event *events, int room, int timeout,
			    const sigset_t *mask)
{
	if (!end_turn())
		return NEXT(epoll_pwait)(epoll, events, room, timeout, mask);
	return after_epoll(
		epoll, events,
		NEXT(epoll_pwait)(epoll, events, room, has_news(epoll) ? 0 : timeout, mask), room);
}
WRAP(epoll_pwait, wrap_epoll_pwait);

static int wrap_epoll_wait(int epoll, struct epoll_event *events, int room, int timeout)
{
	if (!end_turn())
		return NEXT(epoll_wait)(epoll, events, room, timeout);
	return after_epoll(epoll, events,
			   NEXT(epoll_wait)(epoll, events, room, has_news(epoll) ? 0 : timeout),
			   room);
}
WRAP(epoll_wait, wrap_epoll_wait);

static const struct timespec no_time;

static int wrap_epoll_pwait2(int epoll, struct epoll_event *events, int room,
			     const struct timespec *timeout, const sigset_t *mask)
{
	__typeof__(wrap_epoll_pwait2) *libc = NEXT_ADDRESS(epoll_pwait2);

	if (!end_turn())
		return libc(epoll, events, room, timeout, mask);
	return after_epoll(epoll, events,
			   libc(epoll, events, room, has_news(epoll) ? &no_time : timeout, mask),
			   room);
}
WRAP(epoll_pwait2, wrap_epoll_pwait2);

/* An inbox of its own, or one in an epoll that is being waited for in turn. */
static bool is_readable(int fd)
{
	int size;

	note_waiter(fd);
	return (unsigned int)fd < MOST_SOCKETS &&
	       (inbox_next_size(fd, &size) || (registrations[fd].is_epoll && has_news(fd)));
}

static bool poll_has_news(const struct pollfd *fds, nfds_t count)
{
	bool found = false;

	for (nfds_t i = 0; (LOAD(io_modes) & MODE_UDP) && fds && i < count; i++)
		found |= (fds[i].events & READABLE) && is_readable(fds[i].fd);
	return found;
}

static int after_poll(struct pollfd *fds, nfds_t count, int ready)
{
	struct turn turn;

	for (nfds_t i = 0; (LOAD(io_modes) & MODE_UDP) && ready >= 0 && i < count; i++) {
		if ((fds[i].events & READABLE) && is_readable(fds[i].fd)) {
			ready += !fds[i].revents;
			fds[i].revents |= fds[i].events & READABLE;
		}
	}
	if (!begin_turn(&turn, ready, true))
		return ready;
	for (nfds_t i = 0; i < count; i++)
		if ((fds[i].revents & (POLLIN | POLLERR)) == POLLIN)
			consider(&turn, fds[i].fd, !(fds[i].revents & (POLLHUP | POLLRDHUP)));
	peek(&turn);
	return ready;
}

static int wrap_poll(struct pollfd *fds, nfds_t count, int timeout)
{
	if (!end_turn())
		return NEXT(poll)(fds, count, timeout);
	return after_poll(fds, count,
			  NEXT(poll)(fds, count, poll_has_news(fds, count) ? 0 : timeout));
}
WRAP(poll, wrap_poll);

static int wrap_ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
		      const sigset_t *mask)
{
	if (!end_turn())
		return NEXT(ppoll)(fds, count, timeout, mask);
	return after_poll(
		fds, count,
		NEXT(ppoll)(fds, count, poll_has_news(fds, count) ? &no_time : timeout, mask));
}
WRAP(ppoll, wrap_ppoll);

static int wrap_poll_checked(struct pollfd *fds, nfds_t count, int timeout, size_t room)
{
	check_room(count, room / sizeof(*fds));
	return wrap_poll(fds, count, timeout);
}
WRAP(__poll_chk, wrap_poll_checked);

static int wrap_ppoll_checked(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
			      const sigset_t *mask, size_t room)
{
	check_room(count, room / sizeof(*fds));
	return wrap_ppoll(fds, count, timeout, mask);
}
WRAP(__ppoll_chk, wrap_ppoll_checked);

/* Not FD_ISSET(), since sets may be longer than FD_SETSIZE. */
#define WORD_OF(set, fd) ((unsigned long *)(set))[(fd) / 64]
#define BIT_OF(fd) (1UL << (fd) % 64)

struct news {
	int fds[2 * MOST_INBOXES], count;
};

/* Programs pass limits far beyond their sets, since the kernel stops at the last descriptor. */
static int readable_part(int limit, const fd_set *set)
{
	int known = sockets_limit() > FD_SETSIZE ? (int)sockets_limit() : FD_SETSIZE;

	return !set ? 0 : limit < known ? limit : known;
}

/* Before the call, which overwrites the set. */
static bool select_has_news(int limit, const fd_set *reads, struct news *news)
{
	limit = LOAD(io_modes) & MODE_UDP ? readable_part(limit, reads) : 0;
	news->count = 0;
	for (int fd = 0; fd < limit && news->count < 2 * MOST_INBOXES; fd++)
		if ((WORD_OF(reads, fd) & BIT_OF(fd)) && is_readable(fd))
			news->fds[news->count++] = fd;
	return news->count;
}

static int after_select(int limit, fd_set *reads, const struct news *news, int ready)
{
	struct turn turn;

	for (int i = 0; i < news->count && ready >= 0; i++) {
		ready += !(WORD_OF(reads, news->fds[i]) & BIT_OF(news->fds[i]));
		WORD_OF(reads, news->fds[i]) |= BIT_OF(news->fds[i]);
	}
	if (!begin_turn(&turn, ready, true) || !reads)
		return ready;
	for (int fd = 0; fd < limit && (unsigned int)fd < sockets_limit(); fd++)
		if (WORD_OF(reads, fd) & BIT_OF(fd))
			consider(&turn, fd, true);
	peek(&turn);
	return ready;
}

static int wrap_select(int limit, fd_set *reads, fd_set *writes, fd_set *errors,
		       struct timeval *timeout)
{
	struct timeval none = { 0 };
	struct news news;

	if (!end_turn())
		return NEXT(select)(limit, reads, writes, errors, timeout);
	return after_select(limit, reads, &news,
			    NEXT(select)(limit, reads, writes, errors,
					 select_has_news(limit, reads, &news) ? &none : timeout));
}
WRAP(select, wrap_select);

static int wrap_pselect(int limit, fd_set *reads, fd_set *writes, fd_set *errors,
			const struct timespec *timeout, const sigset_t *mask)
{
	struct news news;

	if (!end_turn())
		return NEXT(pselect)(limit, reads, writes, errors, timeout, mask);
	return after_select(limit, reads, &news,
			    NEXT(pselect)(limit, reads, writes, errors,
					  select_has_news(limit, reads, &news) ? &no_time : timeout,
					  mask));
}
WRAP(pselect, wrap_pselect);
