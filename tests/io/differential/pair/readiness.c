// SPDX-License-Identifier: MIT
/* Steps that use poll, select and epoll. */
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include "agent.h"

#define ALL_EVENTS (POLLIN | POLLOUT | POLLRDHUP | POLLPRI)

uint32_t registered[CONNECTIONS];
static uint64_t input_at_last_edge[CONNECTIONS];
static int outer_sets[2];

static long comparable(long events)
{
	return events & ~(peer_was_killed() ? POLLERR | POLLHUP : 0);
}

void step_poll(void)
{
	struct pollfd fds[2][CONNECTIONS];
	long results[2];

	for (int which = 0; which < 2; which++) {
		for (int i = 0; i < CONNECTIONS; i++)
			fds[which][i] =
				(struct pollfd){ sockets[i][which],
						 (short)(step.variant >> i & ALL_EVENTS), -1 };
		results[which] =
			which == OURS
				? poll(fds[OURS], CONNECTIONS, step.variant % 61 == 0)
				: sys(SYS_ppoll, fds[TWIN], CONNECTIONS, &(struct timespec){ 0 });
	}
	for (int i = 0; i < CONNECTIONS; i++)
		expect_same("revents", comparable(fds[OURS][i].revents),
			    comparable(fds[TWIN][i].revents));
	if (!peer_was_killed())
		expect_same("the result", results[OURS], results[TWIN]);
}

void step_select(void)
{
	long results[2], bits[2] = { 0 };

	for (int which = 0; which < 2; which++) {
		fd_set all[3] = { 0 };

		for (int i = 0; i < 3 * CONNECTIONS; i++)
			if (sockets[i / 3][which] >= 0 && (step.variant >> i & 1))
				FD_SET(sockets[i / 3][which], &all[i % 3]);
		results[which] = which == OURS ? select(LAST_DESCRIPTOR, all, all + 1, all + 2,
							&(struct timeval){ 0, step.size % 50 })
					       : sys(SYS_pselect6, LAST_DESCRIPTOR, all, all + 1,
						     all + 2, &(struct timespec){ 0 });
		for (int i = 0; i < 3 * CONNECTIONS; i++)
			if (sockets[i / 3][which] >= 0 &&
			    FD_ISSET(sockets[i / 3][which], &all[i % 3]))
				bits[which] |= 1 << i;
	}
	expect_same("the sets", bits[OURS], bits[TWIN]);
	expect_same("the result", results[OURS], results[TWIN]);
}

void step_register(void)
{
	static const uint32_t choices[] = { 0,
					    EPOLLIN,
					    EPOLLIN,
					    EPOLLIN | EPOLLOUT,
					    EPOLLOUT,
					    EPOLLIN | EPOLLET,
					    EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET };
	uint32_t *events = &registered[step.connection];
	struct epoll_event event = { step.variant % 47 ? choices[step.variant % 7]
						       : EPOLLIN | EPOLLONESHOT,
				     { .u64 = step.connection } };
	const int operation = !event.events ? EPOLL_CTL_DEL
			      : *events	    ? EPOLL_CTL_MOD
					    : EPOLL_CTL_ADD;

	expect_same("epoll_ctl()", result_of(epoll_ctl(sets[OURS], operation, fd_of(OURS), &event)),
		    sys(SYS_epoll_ctl, sets[TWIN], operation, fd_of(TWIN), &event));
	*events = event.events;
	input_at_last_edge[step.connection] = UINT64_MAX;
}

void collect_events(int which, int timeout, uint32_t found[CONNECTIONS])
{
	struct epoll_event events[CONNECTIONS + 1] = { 0 };
	const long count =
		which == OURS ? epoll_wait(sets[OURS], events, CONNECTIONS + 1, timeout)
			      : sys(SYS_epoll_pwait, sets[TWIN], events, CONNECTIONS + 1, 0, NULL);

	memset(found, 0, CONNECTIONS * sizeof(*found));
	for (long i = 0; i < count; i++) {
		if (events[i].data.u64 >= CONNECTIONS || found[events[i].data.u64])
			fail(WRONG, "epoll_wait() gave a stray event, or one twice");
		found[events[i].data.u64] = events[i].events;
	}
}

static uint64_t input_so_far(int connection)
{
	const struct half *other = &board->halves[!side][connection];

	return other->sent[TWIN] + other->is_shut + other->is_closed;
}

/* other-edges: an edge may be repeated, and one whose input has been read may be left out. */
static bool edges_may_differ(int connection, uint32_t ours, uint32_t twins)
{
	struct pollfd entry = { sockets[connection][TWIN], (short)registered[connection], 0 };

	sys(SYS_ppoll, &entry, 1, &(struct timespec){ 0 }, NULL);
	if (!(registered[connection] & EPOLLET))
		return false;
	/* On a Unix socket, each of the peer's reads is an edge. */
	if (!ours && is_unix() && (twins & EPOLLOUT) &&
	    input_at_last_edge[connection] == input_so_far(connection))
		return true;
	/* The acknowledgement of a FIN is an edge, and a timer sends it. */
	if (!ours &&
	    (board->halves[side][connection].is_shut || (peer_was_killed() && (twins & EPOLLHUP))))
		return true;
	return ours ? !twins && comparable(ours) == comparable(entry.revents) : twins == EPOLLOUT;
}

void step_epoll(void)
{
	uint32_t found[2][CONNECTIONS];

	for (int which = 0; which < 2 && outer_sets[OURS] && !peer_was_killed(); which++) {
		struct epoll_event event;

		found[which][0] =
			CALL(epoll_pwait, epoll_pwait, outer_sets[which], &event, 1, 0, NULL);
		if (which == TWIN && !((registered[0] | registered[1] | registered[2]) & EPOLLET))
			expect_same("the outer set", found[OURS][0], found[TWIN][0]);
	}
	collect_events(OURS, step.variant % 61 == 0, found[OURS]);
	collect_events(TWIN, 0, found[TWIN]);
	for (int i = 0; i < CONNECTIONS; i++) {
		char name[16];

		snprintf(name, sizeof(name), "events of %d", i);
		if (!edges_may_differ(i, found[OURS][i], found[TWIN][i]))
			expect_same(name, comparable(found[OURS][i]), comparable(found[TWIN][i]));
		input_at_last_edge[i] = input_so_far(i);
	}
}

void step_nest(void)
{
	for (int which = 0; which < 2 && !outer_sets[which]; which++) {
		struct epoll_event event = { EPOLLIN, { 0 } };

		outer_sets[which] = epoll_create1(0);
		CALL(epoll_ctl, epoll_ctl, outer_sets[which], EPOLL_CTL_ADD, sets[which], &event);
	}
}
