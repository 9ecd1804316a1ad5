// SPDX-License-Identifier: MIT
/*
 * Reading every ready socket in one submission. The kernel keeps the bytes until the program has
 * read them, and the queue then discards them. So a flush, by anyone, ends the peeks at no loss.
 */
#include <poll.h>

#include "tcp.h"

#define SKIPPED_AFTER_LONG_INPUT 64

static struct peeks {
	uint64_t epoch;
	int count;
	bool has_polled;
	struct request requests[MOST_PEEKS];
	struct pollfd polls[MOST_PEEKS];
	unsigned int consumed[MOST_PEEKS];
	char bytes[MOST_PEEKS][PEEK_SIZE + 64]; /* so that they do not share two cache sets */
} * peeks_of[MOST_LOOPS];

void peek_consider(struct ready_sockets *ready, int fd)
{
	struct socket *socket = ready->count < MOST_PEEKS ? socket_get(fd) : NULL;
	struct stream *stream = socket ? STREAM(socket) : NULL;

	if (!socket)
		return;
	/* Clearing is_read keeps a descriptor that is listed twice from being peeked at twice. */
	if ((LOAD(socket->state) & SOCKET_STREAM) && stream->is_read &&
	    !stream->follows_long_write && !(stream->peeks_to_skip && stream->peeks_to_skip--)) {
		stream->is_read = false;
		stream->peek = ready->count;
		ready->fds[ready->count++] = fd;
	}
	socket_put(socket);
}

static void peek_all(struct peeks *peeks, const struct ready_sockets *ready)
{
	for (int i = 0; i < ready->count; i++) {
		int fd = socket_is_ours(socket_at(ready->fds[i])) ? ready->fds[i] : -1;

		peeks->requests[i] = (struct request){ fd, MSG_DONTWAIT | MSG_PEEK, REQUEST_RECEIVE,
						       .part = { peeks->bytes[i], PEEK_SIZE } };
		peeks->polls[i] = (struct pollfd){ .fd = fd, .events = POLLPRI | POLLRDHUP };
		peeks->consumed[i] = 0;
	}
	peeks->count = ready->count;
	peeks->has_polled = false;
	ring_run(&own_loop->ring, peeks->requests, ready->count);
	for (const struct request *peek = peeks->requests; peek < peeks->requests + ready->count;
	     peek++)
		if (peek->result < 0 && peek->result != -EAGAIN)
			stream_fail(peek->fd, peek->result);
}

void peek_at(const struct ready_sockets *ready)
{
	struct peeks *peeks;
	struct queue_view view;
	struct deferral deferral;

	if (ready->count < BUSY_TURN || !turn_may_queue() || !turn_has_ring())
		return;
	peeks = memory_reserve(&peeks_of[own_loop - loops], sizeof(*peeks));
	deferral_begin(&deferral);
	/* An empty entry, so that the flusher ends the peeks if the thread dawdles. */
	if (peeks && turn_reserve(NULL, 0, &view) && !(view.tail & TAIL_COUNT)) {
		view_entry(&view)->stream = (struct stream_entry){ .flags = 0 };
		if (turn_commit(&view, stream_deliver, -1, 0)) {
			peek_all(peeks, ready);
			peeks->epoch = view_epoch(&view);
			turn.saved_calls -= CALLS_OF_A_SUBMISSION + 1; /* the entry saves none */
		}
	}
	deferral_end(&deferral);
}

/* Whatever comes later, the next wait will report. An end or an urgent mark would make no edge. */
static bool may_say_empty(struct peeks *peeks, int index)
{
	if (!peeks->has_polled &&
	    sys(SYS_ppoll, peeks->polls, peeks->count, &(struct timespec){ 0 }) < 0)
		return false;
	peeks->has_polled = true;
	return !peeks->polls[index].revents;
}

static bool answer(struct peeks *peeks, int index, struct transfer *transfer,
		   const struct queue_view *view)
{
	size_t size = peeks->requests[index].result, consumed = peeks->consumed[index];
	size_t count = size - consumed < transfer->size ? size - consumed : transfer->size;

	/* A short count tells an edge-triggered program that it has had everything. */
	if (count < transfer->size && size == PEEK_SIZE) {
		STREAM(socket_at(transfer->fd))->peeks_to_skip = SKIPPED_AFTER_LONG_INPUT;
		return false;
	}
	if (count ? !transfer_scatter(transfer, peeks->bytes[index] + consumed, count)
		  : !may_say_empty(peeks, index))
		return false;
	view_entry(view)->stream = (struct stream_entry){ .input = count };
	if (!turn_commit(view, stream_deliver, count ? transfer->fd : -1, 0))
		return false;
	peeks->consumed[index] += count;
	peeks->polls[index].revents |= count ? 0 : POLLIN; /* it is said once */
	transfer->result = count ? (long)count : -EAGAIN;
	transfer->message.msg_namelen = transfer->message.msg_flags = 0;
	counter_add(COUNTER_READS, 1);
	return true;
}

bool peek_answer(struct socket *socket, struct transfer *transfer)
{
	struct peeks *peeks = LOAD(peeks_of[own_loop - loops]);
	int index = STREAM(socket)->peek;
	struct queue_view view;

	if (!peeks || index >= peeks->count || peeks->requests[index].fd != transfer->fd)
		return false;
	if (peeks->requests[index].result > 0 && turn_reserve(socket, 0, &view) &&
	    peeks->epoch == view_epoch(&view) && answer(peeks, index, transfer, &view))
		return true;
	/* The kernel must first lose what the program has read. That flush may be under way. */
	if (peeks->consumed[index])
		turn_flush();
	peeks->requests[index].fd = -1;
	return false;
}
