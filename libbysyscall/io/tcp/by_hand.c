// SPDX-License-Identifier: MIT
/* bysyscall/batch.h: the program itself says what to batch, and gets the real results. */
#include <bysyscall/batch.h>

#include "tcp.h"

static THREAD_LOCAL struct {
	struct bysyscall_result *results;
	size_t count, room, collected;
	uint64_t epoch; /* of the calls whose results have yet to be collected */
	bool has_tried_ring, is_in_call;
} batch;

/* A flush may come when the program's own array is gone, as when its thread is cancelled. */
static int uncollected[MOST_LOOPS][MOST_REQUESTS];
#define UNCOLLECTED(index) uncollected[own_loop - loops][(index) % MOST_REQUESTS]

/* Outside a batch, its sockets' calls go to the kernel. */
static const struct socket_type by_hand_type;

/* Adjacent calls went as one write, so its count is shared out among them. */
static void deliver(struct queue *queue, struct ring *ring, const struct entry *first,
		    const struct entry *end)
{
	const struct request *request = queue->requests;
	long left = 0;

	stream_submit(queue, ring, first, end);
	for (const struct entry *entry = first; entry < end; entry++) {
		bool is_whole;

		if (entry == first || entry->fd != entry[-1].fd)
			left = request++->result;
		is_whole = left >= (long)entry->size;
		*entry->stream.result = (int)(is_whole ? (long)entry->size : left ?: -EAGAIN);
		left = is_whole ? left - entry->size : -ECANCELED;
	}
}

static void collect(void)
{
	for (; batch.collected < batch.count; batch.collected++)
		batch.results[batch.collected].result = UNCOLLECTED(batch.collected);
}

static bool has_fallen_short(int fd)
{
	for (size_t i = batch.count; i--;)
		if (batch.results[i].fd == fd)
			return batch.results[i].result != (ssize_t)batch.results[i].length;
	return false;
}

/* Returns the socket, locked, if it can be this thread's. */
static struct socket *take(int fd, bool *is_stream)
{
	struct socket *socket = socket_get(fd);

	*is_stream = socket && socket->type == &by_hand_type;
	if (*is_stream)
		return socket;
	if (socket)
		socket_put(socket);
	*is_stream = option_get(fd, SOL_SOCKET, SO_TYPE) == SOCK_STREAM;
	if (!*is_stream)
		return NULL;
	socket_release(fd, SOCKET_PLAIN);
	socket = socket_adopt(fd, socket_state(fd));
	if (socket)
		STORE(socket->type, &by_hand_type);
	return socket;
}

static bool queue_call(struct socket *socket, struct transfer *transfer,
		       struct bysyscall_result *call)
{
	struct queue_view view;
	char *room;

	if (transfer->size > LONGEST_QUEUED || transfer->message.msg_controllen ||
	    (transfer->flags & ~(MSG_DONTWAIT | MSG_NOSIGNAL)) || !mode_is_ready(MODE_BY_HAND))
		return false;
	if (queue_look(own_loop, &view) && !stream_may_append(socket, call->fd, &view))
		queue_flush(own_loop);
	room = queue_reserve(own_loop, transfer->size, &view);
	if (!room)
		return false;
	if (batch.epoch != view_epoch(&view))
		collect();
	batch.epoch = view_epoch(&view);
	if (!socket_is_ours(socket) || has_fallen_short(call->fd) ||
	    !transfer_gather(transfer, room))
		return false;
	view_entry(&view)->stream = (struct stream_entry){ .result = &UNCOLLECTED(batch.count) };
	socket->epoch = view_epoch(&view);
	return turn_commit(&view, deliver, call->fd, transfer->size);
}

static bool send_in_batch(struct transfer *transfer)
{
	struct bysyscall_result *call = batch.results + batch.count;
	struct socket *socket;
	bool is_stream;

	transfer_measure(transfer);
	if (!transfer->size || transfer->size == UNKNOWN_SIZE)
		return false;
	socket = take(transfer->fd, &is_stream);
	transfer->result = batch.count < batch.room ? (long)transfer->size : -ENOBUFS;
	if (is_stream && transfer->result > 0) {
		*call = (struct bysyscall_result){ transfer->fd, transfer->size, transfer->result };
		if (socket && queue_call(socket, transfer, call)) {
			counter_add(COUNTER_WRITES, 1);
		} else {
			turn_flush();
			collect();
			batch.collected++;
			call->result =
				has_fallen_short(call->fd)
					? -ECANCELED
					: transfer_send(transfer, MSG_DONTWAIT | MSG_NOSIGNAL);
		}
		batch.count++;
	}
	if (socket)
		socket_put(socket);
	return is_stream;
}

/* A signal handler that interrupts a call of the batch is no part of it. */
bool by_hand_send(struct transfer *transfer)
{
	bool is_served;

	if (likely(!batch.results) || batch.is_in_call || !loop_own() || transfer->is_from_file)
		return false;
	batch.is_in_call = true;
	signal_fence();
	is_served = send_in_batch(transfer);
	signal_fence();
	batch.is_in_call = false;
	return is_served;
}

/* A confined process may only be waiting for a daemon, and it looks again with no syscall. */
static void try_ring(void)
{
	if (modes_check_seccomp())
		batch.has_tried_ring = seccomp_refused(NEED_RING) || !ring_open(&own_loop->ring);
	else
		batch.has_tried_ring = seccomp_refused(NEED_SOCKETS);
}

EXPORT int bysyscall_batch_start(struct bysyscall_result *results, size_t room)
{
	if (batch.results && loop_own())
		return (int)with_errno(-EBUSY);
	if (!pthread_key_create)
		return (int)with_errno(-ENOSYS);
	/* Writes then go straight to the kernel, and give their own results. */
	if (seccomp_refused(NEED_SOCKETS))
		return 0;
	if (!sockets_start(false) || !loop_create())
		return (int)with_errno(-ENOMEM);
	if (!own_loop->ring.memory && !batch.has_tried_ring)
		try_ring();
	if (!seccomp_refused(NEED_SOCKETS) &&
	    !(own_loop->ring.memory && seccomp_refused(NEED_RING)))
		__atomic_or_fetch(&ready_modes, MODE_BY_HAND, __ATOMIC_RELEASE);
	batch.room = room;
	batch.count = batch.collected = 0;
	batch.is_in_call = false;
	signal_fence();
	batch.results = results;
	return 0;
}

EXPORT size_t bysyscall_batch_flush(void)
{
	if (!batch.results)
		return 0;
	batch.is_in_call = true;
	turn_flush();
	collect();
	batch.results = NULL;
	return batch.count;
}
