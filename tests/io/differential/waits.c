// SPDX-License-Identifier: MIT
/* Steps that wait, and output other than on the sockets. Both must send what is queued. */
#include <sched.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <threads.h>

#include "program.h"

void watch(struct slot *slot, short events, uint32_t trigger)
{
	struct epoll_event event = { events | trigger, { .u32 = slot - state->slots } };
	int operation = !slot->events ? EPOLL_CTL_ADD : events ? EPOLL_CTL_MOD : EPOLL_CTL_DEL;

	if (events || slot->events)
		MUST(epoll_ctl(state->epoll, operation, slot->watched_fd, &event));
	slot->events = events;
}

/* watch SLOT [in] [out] [edge|one-shot] */
bool do_watch(const struct step *step)
{
	short events = has(step, "in") ? POLLIN | POLLPRI | POLLRDHUP : 0;

	/* When a full socket has room again is a matter of timing. */
	if (has(step, "out") && !connection_of(step->slot)->is_tiny)
		events |= POLLOUT;
	watch(step->slot, events,
	      (has(step, "edge") ? EPOLLET : 0) | (has(step, "one-shot") ? EPOLLONESHOT : 0));
	return true;
}

static bool is_watched(const struct slot *slot)
{
	return slot->is_open && slot->events;
}

static long wait_by_epoll(const struct step *step, const struct timespec *time, int *ready)
{
	int timeout = (int)(time->tv_nsec / 1000000);
	int room = has(step, "bad-count") ? -1 : 2 * SLOTS;
	struct epoll_event events[2 * SLOTS];
	long count;

	if (has(step, "epoll_pwait"))
		count = RESULT(epoll_pwait(state->epoll, events, room, timeout, NULL));
	else if (has(step, "epoll_pwait2"))
		count = RESULT(epoll_pwait2(state->epoll, events, room, time, NULL));
	else
		count = RESULT(epoll_wait(state->epoll, events, room, timeout));
	for (long i = 0; i < count; i++)
		ready[events[i].data.u32] |= (int)events[i].events;
	return count;
}

static long wait_by_poll(const struct step *step, const struct timespec *time, int *ready)
{
	volatile nfds_t size = has(step, "bad-count") ? -1 : SLOTS;
	struct pollfd fds[SLOTS], *volatile list = has(step, "bad-vector") ? (void *)8 : fds;
	long count;

	for (int i = 0; i < SLOTS; i++) {
		const struct slot *slot = &state->slots[i];

		fds[i] = (struct pollfd){ is_watched(slot) ? slot->fd : -1, slot->events, 0 };
	}
	count = RESULT(has(step, "ppoll") ? ppoll(list, size, time, NULL)
					  : poll(list, size, (int)(time->tv_nsec / 1000000)));
	for (int i = 0; i < SLOTS; i++)
		ready[i] = fds[i].revents;
	return count;
}

static long wait_by_select(const struct step *step, const struct timespec *time, int *ready)
{
	static const short kinds[] = { POLLIN, POLLOUT, POLLPRI };
	struct timeval timeout = { .tv_usec = time->tv_nsec / 1000 };
	int limit = has(step, "bad-count") ? -1 : STATE_FD;
	fd_set sets[ARRAY_SIZE(kinds)] = { 0 };
	long count;

	for (int i = 0; i < SLOTS; i++)
		for (size_t kind = 0; kind < ARRAY_SIZE(kinds); kind++)
			if (is_watched(&state->slots[i]) && state->slots[i].events & kinds[kind])
				FD_SET(state->slots[i].fd, &sets[kind]);
	count = RESULT(has(step, "pselect")
			       ? pselect(limit, &sets[0], &sets[1], &sets[2], time, NULL)
			       : select(limit, &sets[0], &sets[1], &sets[2], &timeout));
	for (int i = 0; i < SLOTS && count > 0; i++)
		for (size_t kind = 0; kind < ARRAY_SIZE(kinds); kind++)
			if (is_watched(&state->slots[i]) &&
			    FD_ISSET(state->slots[i].fd, &sets[kind]))
				ready[i] |= kinds[kind];
	return count;
}

/* wait MILLISECONDS SPELLING [bad-count|bad-vector] */
bool do_wait(const struct step *step)
{
	struct timespec time = { .tv_nsec = MIN(step->numbers[0], 999) * 1000000 };
	bool is_select = has(step, "select") || has(step, "pselect");
	int ready[SLOTS] = { 0 };
	long count;

	if (is_select)
		count = wait_by_select(step, &time, ready);
	else if (has(step, "poll") || has(step, "ppoll"))
		count = wait_by_poll(step, &time, ready);
	else
		count = wait_by_epoll(step, &time, ready);
	for (int i = 0; i < SLOTS; i++) {
		if (ready[i])
			observe(" %d=%x", i, ready[i]);
		count -= is_select ? __builtin_popcount(ready[i]) : !!ready[i];
	}
	/* An error, or a count that does not fit the events. */
	if (count)
		observe_result("result", count);
	return true;
}

static long wait_for_semaphore(void)
{
	sem_t semaphore;

	MUST(sem_init(&semaphore, 0, 0));
	return RESULT(sem_clockwait(&semaphore, CLOCK_MONOTONIC, &(struct timespec){ 0 }));
}

/* sleep MICROSECONDS [nanosleep|thrd_sleep|semaphore|sched_yield|unseen] */
bool do_sleep(const struct step *step)
{
	struct timespec time = { step->numbers[0] / 1000000, step->numbers[0] % 1000000 * 1000 };

	if (has(step, "unseen"))
		observe_result("result", sys(SYS_nanosleep, &time, NULL));
	else if (has(step, "nanosleep"))
		observe_result("result", RESULT(nanosleep(&time, NULL)));
	else if (has(step, "thrd_sleep"))
		observe_result("result", thrd_sleep(&time, NULL));
	else if (has(step, "semaphore"))
		observe_result("result", wait_for_semaphore());
	else if (has(step, "sched_yield"))
		observe_result("result", sched_yield());
	else
		observe_result("result", RESULT(usleep(step->numbers[0])));
	return true;
}

static void notify_by_stdio(const struct step *step)
{
	static FILE *stream;

	if (!stream) {
		stream = fdopen(state->pipe[1], "w");
		MUST(stream ? setvbuf(stream, NULL, _IOLBF, 0) : -1);
	}
	if (has(step, "fflush")) {
		fputc('x', stream);
		fflush(stream);
	} else if (has(step, "fprintf")) {
		fprintf(stream, "%d\n", state->images);
	} else {
		fwrite("x\n", 1, 2, stream);
	}
}

/* notify pipe|eventfd|eventfd_write|fflush|fprintf|fwrite */
bool do_notify(const struct step *step)
{
	char bytes[16];

	if (has(step, "pipe"))
		MUST(write(state->pipe[1], "x", 1));
	else if (has(step, "eventfd"))
		MUST(write(state->eventfd, &(uint64_t){ 1 }, sizeof(uint64_t)));
	else if (has(step, "eventfd_write"))
		MUST(eventfd_write(state->eventfd, 1));
	else
		notify_by_stdio(step);
	observe_result("pipe", sys(SYS_read, state->pipe[0], bytes, sizeof(bytes)));
	observe_result("eventfd", sys(SYS_read, state->eventfd, bytes, sizeof(bytes)));
	return true;
}
