// SPDX-License-Identifier: MIT
/* Steps that use only our socket, with both sides at work at once. */
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <unistd.h>

#include "agent.h"

#define CHAT_ROUNDS 150

static void await_event(short event, unsigned int way)
{
	const int fd = fd_of(OURS);
	fd_set all = { 0 };
	long found;

	FD_SET(fd, &all);
	if (way % 2)
		found = poll(&(struct pollfd){ fd, event, 0 }, 1, PATIENCE_MILLISECONDS);
	else
		found = select(fd + 1, event == POLLIN ? &all : NULL,
			       event == POLLOUT ? &all : NULL, NULL,
			       &(struct timeval){ PATIENCE_MILLISECONDS / 1000, 0 });
	if (found != 1)
		fail(WRONG, "a wait gave %ld", found);
}

static long put(size_t size)
{
	long sent;

	fill(OURS, size);
	sent = result_of(send(fd_of(OURS), bytes, size, MSG_NOSIGNAL | MSG_DONTWAIT));
	own->sent[OURS] += sent > 0 ? sent : 0;
	return sent;
}

static long get(long (*receive_one)(int which, int fd, size_t size), size_t size)
{
	const long got = receive_one(OURS, fd_of(OURS), size < MOST_UNREAD ? size : MOST_UNREAD);

	check_bytes(OURS, got);
	own->received[OURS] += got > 0 ? got : 0;
	return got;
}

static void get_up_to(uint64_t position, unsigned int way)
{
	const bool has_set = (registered[step.connection] & (EPOLLIN | EPOLLONESHOT)) == EPOLLIN;
	uint32_t found[CONNECTIONS];

	while (own->received[OURS] < position) {
		const long got = get(receive_usually, position - own->received[OURS]);

		if (got == -EAGAIN && has_set && way % 3 == 0)
			collect_events(OURS, PATIENCE_MILLISECONDS, found);
		else if (got == -EAGAIN)
			await_event(POLLIN, way);
		else if (got <= 0)
			fail(WRONG, "a read gave %ld", got);
	}
}

/* Leaves the twin empty too, and gives both sets the same edges. */
static void rejoin_twin(void)
{
	uint32_t found[CONNECTIONS];

	while (own->received[TWIN] < peer->sent[TWIN]) {
		const long got = sys(SYS_read, fd_of(TWIN), bytes, MOST_UNREAD);

		own->received[TWIN] += got > 0 ? got : 0;
	}
	collect_events(OURS, 0, found);
	collect_events(TWIN, 0, found);
	for (int i = 0; i < CONNECTIONS; i++)
		for (int which = 0; which < 2 && registered[i]; which++)
			CALL(epoll_ctl, epoll_ctl, sets[which], EPOLL_CTL_MOD, sockets[i][which],
			     (&(struct epoll_event){ registered[i], { .u64 = i } }));
}

void step_chat(void)
{
	const size_t size = step.size % 2000 + 1;
	const uint64_t start = own->received[OURS] + peer->sent[TWIN] - own->received[TWIN];

	get_up_to(start, 1);
	fcntl(fd_of(OURS), F_SETFL, step.variant >> (4 + side) & 1 ? O_NONBLOCK : 0);
	for (size_t i = 0; i < CHAT_ROUNDS; i++) {
		if (side != step.side)
			get_up_to(start + (i + 1) * size, step.variant >> 8);
		if (put(size) != (long)size)
			fail(WRONG, "a short write");
		if (side == step.side)
			get_up_to(start + (i + 1) * size, step.variant >> 12);
	}
	fcntl(fd_of(OURS), F_SETFL, O_NONBLOCK);
	rejoin_twin();
}

/* A writer that nobody reads is stopped, and none of its bytes are lost. */
void step_flood(void)
{
	if (side == step.side) {
		for (size_t total = 0; put(step.size + 500) > 0; total += step.size + 500)
			if (total > 1 << 28)
				fail(WRONG, "there is no back-pressure");
		__atomic_store_n(&board->is_flooded, true, __ATOMIC_RELEASE);
		get_up_to(own->received[OURS] + peer->sent[TWIN] - own->received[TWIN] + 1, 1);
	} else {
		while (!__atomic_load_n(&board->is_flooded, __ATOMIC_ACQUIRE))
			usleep(200);
		get_up_to(peer->sent[OURS], step.variant);
		put(1);
	}
	rejoin_twin();
}

/* One side writes and the other reads, until one is killed at whatever instruction. */
void step_storm(void)
{
	long result;

	srandom(step.variant + side);
	if (side == step.side) {
		/* Natively, a kill with input unread discards output. */
		get_up_to(peer->sent[OURS], 1);
		while ((result = put(random() % (random() % 64 ? 200 : 40000) + 1)) > 0 ||
		       result == -EAGAIN)
			if (result == -EAGAIN || random() % 4 == 0)
				usleep(1);
		if (!is_end(result))
			fail(WRONG, "a write gave %ld", result);
		return;
	}
	for (bool is_odd = false;; is_odd = step.size % 2 && random() % 200 == 0) {
		step.variant = random();
		result = get(is_odd ? receive_oddly : receive_usually, random() % 3000 + 9);
		if (result == -EAGAIN)
			await_event(POLLIN, step.variant >> 8);
		else if (result <= 0 && result != -EFAULT)
			break;
	}
	if (own->received[OURS] < peer->sent[OURS])
		fail(WRONG, "%lu bytes were lost", peer->sent[OURS] - own->received[OURS]);
}
