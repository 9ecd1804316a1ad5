// SPDX-License-Identifier: MIT
/* Carrying out what was queued for stream sockets. None of it blocks. */
#include <limits.h>
#include <netinet/tcp.h>

#include "tcp.h"

#ifndef SO_BUF_LOCK
#define SO_BUF_LOCK 72
#endif

/* With the default net.core.wmem_max. A larger buffer, once changed, could not be restored. */
#define LARGEST_SETTABLE_BUFFER (416 * 1024)

bool stream_may_append(const struct socket *socket, int fd, const struct queue_view *view)
{
	const struct entry *last = view_entry(view);

	if (!socket_has_queued(socket, view))
		return true;
	while (last-- > view->queue->entries)
		if (last->size)
			return last->fd == fd;
	return true;
}

unsigned int stream_submit(struct queue *queue, struct ring *ring, const struct entry *entry,
			   const struct entry *end)
{
	struct request *next = queue->requests, *send = NULL;

	for (; entry < end; entry++) {
		if (entry->stream.input) {
			/* The program has had these bytes from a peek. */
			*next++ = (struct request){
				entry->fd, MSG_DONTWAIT | MSG_TRUNC, REQUEST_RECEIVE,
				.part = { queue->discarded, entry->stream.input }
			};
			continue;
		}
		if (entry->size && (!send || send->fd != entry->fd)) {
			send = next++;
			*send = (struct request){ entry->fd, MSG_DONTWAIT | MSG_NOSIGNAL | MSG_MORE,
						  REQUEST_SEND,
						  .part = { queue->bytes + entry->start, 0 } };
		}
		if (send && send->fd == entry->fd) {
			send->part.iov_len += entry->size;
			/* A finished reply does not wait for the end of the next. */
			if (!(entry->stream.flags & MSG_MORE))
				send->flags &= ~MSG_MORE;
		}
	}
	ring_run(ring, queue->requests, next - queue->requests);
	return next - queue->requests;
}

/* We have had an error that the program would have. The last three say that it closed the socket.
 */
void stream_fail(int fd, long error)
{
	struct socket *socket = socket_at(fd);

	if (!socket)
		return;
	STORE(socket->has_failed, true);
	if (!LOAD(socket->error) && error != -EBADF && error != -ENOTSOCK && error != -EINVAL)
		STORE(socket->error, -error);
}

static bool is_unfinished(struct request *request)
{
	long result = request->result;

	if (result > 0) {
		request->part.iov_base = (char *)request->part.iov_base + result;
		request->part.iov_len -= result;
	}
	return request->part.iov_len &&
	       (result >= 0 || result == -EAGAIN || result == -ENOMEM || result == -ENOBUFS);
}

/* The socket had room. So the limit is net.ipv4.tcp_notsent_lowat, or the machine's memory. */
static void force(struct request *request)
{
	int fd = request->fd, size = option_get(fd, SOL_SOCKET, SO_SNDBUF);
	int locks = option_get(fd, SOL_SOCKET, SO_BUF_LOCK);

	option_set(fd, SOL_TCP, TCP_NOTSENT_LOWAT, INT_MAX);
	if (size <= LARGEST_SETTABLE_BUFFER)
		option_set(fd, SOL_SOCKET, SO_SNDBUF, INT_MAX);
	request->result = request_run(request);
	/* The kernel doubles what it is given, and stops tuning a size that has been set. */
	if (size <= LARGEST_SETTABLE_BUFFER)
		option_set(fd, SOL_SOCKET, SO_SNDBUF, size / 2);
	option_set(fd, SOL_SOCKET, SO_BUF_LOCK, locks);
	option_set(fd, SOL_TCP, TCP_NOTSENT_LOWAT, 0);
	stream_fail(fd, 0);
	if (is_unfinished(request)) {
		/* The peer must not take a part for the whole. */
		connection_reset(fd);
		request->result = -ECONNRESET;
	}
}

static void finish(struct request *request)
{
	if (request->kind == REQUEST_SEND && is_unfinished(request))
		force(request);
	if (request->result < 0 && request->result != -EAGAIN)
		stream_fail(request->fd, request->result);
}

void stream_send_whole(int fd, const char *bytes, size_t size)
{
	struct request request = { fd, MSG_DONTWAIT | MSG_NOSIGNAL, REQUEST_SEND,
				   .part = { (char *)bytes, size } };

	request.result = request_run(&request);
	finish(&request);
	/* To set this pushes, even past a cork. */
	if (option_get(fd, SOL_TCP, TCP_NODELAY))
		option_set(fd, SOL_TCP, TCP_NODELAY, 1);
	else
		connection_push(fd);
}

void stream_deliver(struct queue *queue, struct ring *ring, const struct entry *entry,
		    const struct entry *end)
{
	unsigned int count = stream_submit(queue, ring, entry, end);

	for (struct request *request = queue->requests; count--; request++)
		finish(request);
}
