// SPDX-License-Identifier: MIT
/* Where a loop turns: we flush, show what was read ahead as readable, and peek at the rest. */
#include <poll.h>
#include <sys/select.h>

#include "io/events.h"

#define HINT_BITS 14

#define MILLISECONDS(timeout) \
	((timeout) < 0 ? NULL : &(struct timespec){ (timeout) / 1000, (timeout) % 1000 * 1000000L })

/* What @serve makes of the wait if it involves a link, or else @call's result. */
#define WAIT(serve, time, signals, call, ...)                                         \
	({                                                                            \
		struct wait wait = { time, signals, .result = 0 };                    \
                                                                                      \
		links_may_wait() && serve(&wait, __VA_ARGS__) ? wait.result : (call); \
	})

static bool links_may_wait(void)
{
	return local_is_prepared() && sockets_are_tracked();
}

/* The descriptor that epoll probably reports with this data. A wrong one costs a peek. */
static uint16_t *hint(uint64_t data)
{
	static uint16_t hints[1 << HINT_BITS];

	return &hints[data * HASH_FACTOR >> (64 - HINT_BITS)];
}

static bool begin_turn(struct ready_sockets *ready, int count)
{
	ready->count = 0;
	if (count < 0 || !sockets_are_tracked())
		return false;
	if (!mode_is_ready(SOCKET_MODES)) {
		if (!mode_is_ready(MODE_BY_HAND))
			sockets_retire();
		return false;
	}
	if (!mode_is_on(SOCKET_MODES))
		return false;
	turn_begin(count);
	return true;
}

/* epoll and poll give these bits the same values. */
static void note_events(struct ready_sockets *ready, int fd, unsigned int events)
{
	if ((events & (POLLERR | POLLHUP)) && !local_manages(fd))
		socket_release(fd, 0);
	else if ((events & POLLIN) && turn.is_busy && mode_is_on(MODE_BATCH))
		peek_consider(ready, fd);
}

static void note_polled(int fd)
{
	if ((socket_state(fd) & (SOCKET_RAW | SOCKET_PLAIN)) == SOCKET_RAW) {
		socket_refuse(fd, WHY_POLLED);
		event_bypassing(fd);
	}
}

static int wrap_epoll_ctl(int epoll, int operation, int fd, struct epoll_event *event)
{
	int result;

	if (sockets_are_tracked())
		local_registering(fd, epoll);
	result = NEXT(epoll_ctl)(epoll, operation, fd, event);
	if (result || !sockets_are_tracked())
		return result;
	note_polled(fd);
	packets_registered(fd, epoll, operation == EPOLL_CTL_DEL ? NULL : event);
	local_registered(fd, epoll, operation == EPOLL_CTL_DEL ? NULL : event);
	if (operation != EPOLL_CTL_DEL)
		STORE(*hint(event->data.u64), fd);
	return 0;
}
WRAP(epoll_ctl, wrap_epoll_ctl);

/* Returns whether the wait must not sleep. */
static bool before_epoll(int fd)
{
	event_waiting();
	return packets_are_held(fd);
}

static int after_epoll(int epoll, struct epoll_event *events, int room, int count)
{
	struct ready_sockets ready;

	if (count >= 0 && packets_are_held(epoll))
		count = packets_add_events(epoll, events, count, room);
	if (begin_turn(&ready, count))
		for (int i = 0; i < count; i++)
			note_events(&ready, LOAD(*hint(events[i].data.u64)), events[i].events);
	peek_at(&ready);
	return count;
}

static int wrap_epoll_wait(int epoll, struct epoll_event *events, int room, int timeout)
{
	timeout = before_epoll(epoll) ? 0 : timeout;
	return after_epoll(epoll, events, room,
			   WAIT(local_epoll, MILLISECONDS(timeout), NULL,
				NEXT(epoll_wait)(epoll, events, room, timeout), epoll, events,
				room));
}
WRAP(epoll_wait, wrap_epoll_wait);

static int wrap_epoll_pwait(int epoll, struct epoll_event *events, int room, int timeout,
			    const sigset_t *mask)
{
	timeout = before_epoll(epoll) ? 0 : timeout;
	return after_epoll(epoll, events, room,
			   WAIT(local_epoll, MILLISECONDS(timeout), mask,
				NEXT(epoll_pwait)(epoll, events, room, timeout, mask), epoll,
				events, room));
}
WRAP(epoll_pwait, wrap_epoll_pwait);

static int wrap_epoll_pwait2(int epoll, struct epoll_event *events, int room,
			     const struct timespec *timeout, const sigset_t *mask)
{
	__typeof__(wrap_epoll_pwait2) *libc = NEXT_ADDRESS(epoll_pwait2);

	timeout = before_epoll(epoll) ? &no_time : timeout;
	return after_epoll(epoll, events, room,
			   WAIT(local_epoll, timeout, mask,
				libc(epoll, events, room, timeout, mask), epoll, events, room));
}
WRAP(epoll_pwait2, wrap_epoll_pwait2);

static bool is_held_for(const struct pollfd *entry)
{
	return entry->fd >= 0 && (entry->events & READABLE) && packets_are_held(entry->fd);
}

/* The kernel takes the count as 32 bits. Until it has accepted the list, that may be anything. */
static bool before_poll(const struct pollfd *fds, unsigned int count)
{
	bool is_held = false;

	event_waiting();
	if (LOAD(has_raw_sockets) && count <= MOST_SOCKETS &&
	    memory_is_readable(fds, count * sizeof(*fds))) {
		for (unsigned int i = 0; i < count; i++) {
			note_polled(fds[i].fd);
			is_held |= is_held_for(&fds[i]);
		}
	}
	return is_held;
}

static int after_poll(struct pollfd *fds, unsigned int count, int found)
{
	bool holds_packets = found >= 0 && packets_are_held(ANY_DESCRIPTOR);
	struct ready_sockets ready;
	bool is_turn = begin_turn(&ready, found);

	for (struct pollfd *entry = fds; (is_turn || holds_packets) && count--; entry++) {
		if (holds_packets && is_held_for(entry)) {
			found += !entry->revents;
			entry->revents = (short)(entry->revents | (entry->events & READABLE));
		} else if (is_turn && entry->revents) {
			note_events(&ready, entry->fd, entry->revents);
		}
	}
	peek_at(&ready);
	return found;
}

static int wrap_poll(struct pollfd *fds, nfds_t count, int timeout)
{
	timeout = before_poll(fds, count) ? 0 : timeout;
	return after_poll(fds, count,
			  WAIT(local_poll, MILLISECONDS(timeout), NULL,
			       NEXT(poll)(fds, count, timeout), fds, count));
}
WRAP(poll, wrap_poll);

static int wrap_ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
		      const sigset_t *mask)
{
	timeout = before_poll(fds, count) ? &no_time : timeout;
	return after_poll(fds, count,
			  WAIT(local_poll, timeout, mask, NEXT(ppoll)(fds, count, timeout, mask),
			       fds, count));
}
WRAP(ppoll, wrap_ppoll);

static int wrap_poll_checked(struct pollfd *fds, nfds_t count, int timeout, size_t room)
{
	__typeof__(wrap_poll_checked) *libc = NEXT_ADDRESS(__poll_chk);

	return count <= room / sizeof(*fds) ? wrap_poll(fds, count, timeout)
					    : libc(fds, count, timeout, room);
}
WRAP(__poll_chk, wrap_poll_checked);

static int wrap_ppoll_checked(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
			      const sigset_t *mask, size_t room)
{
	__typeof__(wrap_ppoll_checked) *libc = NEXT_ADDRESS(__ppoll_chk);

	return count <= room / sizeof(*fds) ? wrap_ppoll(fds, count, timeout, mask)
					    : libc(fds, count, timeout, mask, room);
}
WRAP(__ppoll_chk, wrap_ppoll_checked);

/* Finds what is held before the call overwrites the set. Limits may be far beyond their sets. */
static bool before_select(int limit, fd_set *reads, struct ready_sockets *held)
{
	held->count = 0;
	event_waiting();
	if (!reads || !LOAD(has_raw_sockets))
		return false;
	for (int fd = 0; fd < limit && fd < sockets_limit(); fd++) {
		if (!(socket_state(fd) & SOCKET_RAW) ||
		    !memory_is_readable(&WORD_OF(reads, fd), sizeof(long)) ||
		    !(WORD_OF(reads, fd) & BIT_OF(fd)))
			continue;
		note_polled(fd);
		if (packets_are_held(fd) && held->count < MOST_PEEKS)
			held->fds[held->count++] = fd;
	}
	return held->count;
}

static int after_select(int limit, fd_set *reads, struct ready_sockets *ready, int found)
{
	for (int i = 0; i < ready->count && found >= 0; i++) {
		found += !(WORD_OF(reads, ready->fds[i]) & BIT_OF(ready->fds[i]));
		WORD_OF(reads, ready->fds[i]) |= BIT_OF(ready->fds[i]);
	}
	if (begin_turn(ready, found) && found && reads)
		for (int fd = 0; fd < limit && fd < sockets_limit(); fd++)
			if ((socket_state(fd) & SOCKET_OWN) && (WORD_OF(reads, fd) & BIT_OF(fd)))
				note_events(ready, fd, POLLIN);
	peek_at(ready);
	return found;
}

/* select() takes any number of microseconds, and gives back the time that was left. */
static int select_by_timeval(int limit, fd_set *sets[3], struct timeval *timeout)
{
	struct timespec time = { 0 };
	struct wait wait = { timeout ? &time : NULL, .result = 0 };
	const bool is_usual =
		links_may_wait() && (!timeout || (memory_is_writable(timeout, sizeof(*timeout)) &&
						  timeout->tv_sec >= 0 && timeout->tv_usec >= 0));

	if (is_usual && timeout)
		time = (struct timespec){ (time_t)((uint64_t)timeout->tv_sec +
						   timeout->tv_usec / 1000000),
					  timeout->tv_usec % 1000000 * 1000 };
	if (!is_usual || !local_select(&wait, limit, sets))
		return NEXT(select)(limit, sets[0], sets[1], sets[2], timeout);
	if (timeout) {
		time = wait_time_left(&wait);
		*timeout = (struct timeval){ time.tv_sec, time.tv_nsec / 1000 };
	}
	return wait.result;
}

static int wrap_select(int limit, fd_set *reads, fd_set *writes, fd_set *errors,
		       struct timeval *timeout)
{
	struct ready_sockets ready;
	struct timeval none = { 0 };

	timeout = before_select(limit, reads, &ready) ? &none : timeout;
	return after_select(
		limit, reads, &ready,
		select_by_timeval(limit, (fd_set *[]){ reads, writes, errors }, timeout));
}
WRAP(select, wrap_select);

static int wrap_pselect(int limit, fd_set *reads, fd_set *writes, fd_set *errors,
			const struct timespec *timeout, const sigset_t *mask)
{
	struct ready_sockets ready;

	timeout = before_select(limit, reads, &ready) ? &no_time : timeout;
	return after_select(limit, reads, &ready,
			    WAIT(local_select, timeout, mask,
				 NEXT(pselect)(limit, reads, writes, errors, timeout, mask), limit,
				 (fd_set *[]){ reads, writes, errors }));
}
WRAP(pselect, wrap_pselect);

FOR_EACH_WAIT_ALIAS(WRAP_ALIAS)
