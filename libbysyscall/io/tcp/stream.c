// SPDX-License-Identifier: MIT
/* The calls on a non-blocking TCP socket that this thread's loop manages. */
#include <fcntl.h>
#include <netinet/tcp.h>

#include "tcp.h"

/* The most that the kernel charges a socket for a packet, beyond its bytes. */
#define PACKET_OVERHEAD 1280

/* Long ones, with nothing gained between them. */
#define MOST_FRUITLESS_WRITES 32

#define SENDER_BIT(ports) (1ULL << ((ports) >> 24) % 64)
#define HARMLESS_FLAGS (MSG_DONTWAIT | MSG_NOSIGNAL | MSG_MORE)

static uint32_t port_of(int fd, long call)
{
	struct sockaddr_in6 name = { .sin6_port = 0 };

	sys(call, fd, &name, &(socklen_t){ sizeof(name) });
	return name.sin6_port;
}

bool stream_start(struct socket *socket, int fd)
{
	struct tcp_info info = { .tcpi_state = 0 };

	sys(SYS_getsockopt, fd, SOL_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) });
	if (info.tcpi_state != TCP_ESTABLISHED)
		return socket_refuse(fd, WHY_UNCONNECTED);
	if (!(sys(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK))
		return socket_rest(fd, WHY_BLOCKING);
	if (has_awkward_option(fd, SOL_TCP))
		return socket_rest(fd, WHY_OPTION);
	/* It may have had MSG_MORE already. */
	STREAM(socket)->is_unpushed = true;
	STREAM(socket)->owns_cork = !option_get(fd, SOL_TCP, TCP_CORK);
	STREAM(socket)->segment_size = info.tcpi_snd_mss;
	if (!mode_is_on(MODE_BATCH))
		return true;
	STREAM(socket)->ports = port_of(fd, SYS_getsockname) << 16 | port_of(fd, SYS_getpeername);
	return identity_note(socket, fd);
}

static bool queue_output(struct socket *socket, struct transfer *transfer, int cost, int flags)
{
	struct queue_view view;

	if (!turn_reserve_output(socket, transfer, cost, &view))
		return false;
	if (!stream_may_append(socket, transfer->fd, &view)) {
		turn_flush();
		if (!turn_reserve_output(socket, transfer, cost, &view))
			return false;
	}
	view_entry(&view)->stream = (struct stream_entry){ flags, .ports = STREAM(socket)->ports };
	socket->epoch = view_epoch(&view);
	__atomic_or_fetch(&view.loop->senders, SENDER_BIT(STREAM(socket)->ports), __ATOMIC_RELAXED);
	return turn_commit(&view, stream_deliver, transfer->fd, transfer->size);
}

/* Sends it ourselves, because its flags or its result matter to what the kernel is holding. */
static bool send_now(struct socket *socket, struct transfer *transfer, bool is_header)
{
	struct stream *stream = STREAM(socket);
	long sent = transfer_send(transfer, is_header || stream->is_corked ? MSG_MORE : 0);
	/* A sendfile() that stops short may leave its last packet unpushed. */
	bool is_held = transfer->is_from_file
			       ? (size_t)sent < transfer->size
			       : is_header || stream->is_corked || (transfer->flags & MSG_MORE);

	transfer->result = sent;
	if (sent <= 0)
		return sent != -ENOTSOCK;
	counter_add(COUNTER_COALESCED, held_header || (stream->is_unpushed && stream->is_corked));
	stream->is_unpushed = is_held && (stream->is_corked || (transfer->flags & MSG_MORE));
	stream->has_pushed = !is_held && stream->is_corked;
	held_header = 0;
	if (is_held && !stream->is_corked && !(transfer->flags & MSG_MORE))
		coalesce_hold(transfer->fd);
	if (is_held && !socket_is_ours(socket))
		option_set(transfer->fd, SOL_TCP, TCP_CORK, stream->is_corked);
	return true;
}

static const char *why_unqueued(const struct stream *stream, bool is_worth_queuing)
{
	if (!stream->owns_cork)
		return "it keeps the socket corked";
	return is_worth_queuing ? turn_reason() : "its replies are too long to queue";
}

static bool stream_send(struct socket *socket, struct transfer *transfer)
{
	struct stream *stream = STREAM(socket);
	size_t size = transfer->size;
	bool is_short = size - 1 < LONGEST_QUEUED, is_header;
	/* After a long write this is likely to be the header of another, which would flush it. */
	bool is_worth_queuing = is_short && !stream->follows_long_write && stream->owns_cork;
	/* A tiny window cuts a write into many packets. A fork in a signal handler zeroes this. */
	size_t packets = size / (LOAD(stream->segment_size) ?: 1) + 1;
	int cost = is_short ? (int)(size + packets * PACKET_OVERHEAD) : 0;
	bool is_queued;

	if ((transfer->flags & ~HARMLESS_FLAGS) || transfer->message.msg_name ||
	    transfer->message.msg_controllen || size == UNKNOWN_SIZE || LOAD(socket->has_failed)) {
		socket_leave(transfer->fd,
			     LOAD(socket->has_failed) ? WHY_FAILED : WHY_UNUSUAL_CALL);
		return false;
	}
	/* The program knows what is a header, so what we are holding was a finished reply. */
	if (transfer->flags & MSG_MORE) {
		coalesce_push();
		stream->is_unpushed = true;
	}
	is_header = !(transfer->flags & MSG_MORE) &&
		    coalesce_guess(transfer->fd, size, transfer->is_from_file) && stream->owns_cork;
	stream->follows_long_write = size > LONGEST_QUEUED;
	stream->is_split |= stream->has_pushed;
	is_queued = is_worth_queuing && mode_is_on(MODE_BATCH) && !held_header &&
		    turn_may_queue() && turn_has_ring() &&
		    queue_output(socket, transfer, cost,
				 stream->is_corked ? MSG_MORE : transfer->flags & MSG_MORE);
	socket->credit = is_short && socket->credit > cost ? socket->credit - cost : 0;
	if (!is_queued) {
		counter_explain(COUNTER_WRITES, why_unqueued(stream, is_worth_queuing));
		counter_explain(COUNTER_COALESCED, "it sends no header apart from its body");
		turn_flush();
		if (is_header || held_header || stream->is_corked)
			socket->fruitless_writes = 0;
		else if (size > LONGEST_QUEUED &&
			 ++socket->fruitless_writes == MOST_FRUITLESS_WRITES)
			socket_rest(transfer->fd, WHY_NO_GAIN);
		/* An empty writev() never reaches the socket, and so reports no error. */
		return size && !LOAD(socket->error) &&
		       (is_header || held_header || stream->is_corked) &&
		       send_now(socket, transfer, is_header);
	}
	counter_add(COUNTER_WRITES, 1);
	socket->fruitless_writes = 0;
	stream->is_unpushed = stream->is_corked || (transfer->flags & MSG_MORE);
	transfer->result = (long)transfer->size;
	if (transfer->is_from_file)
		*transfer->offset += transfer->result;
	return true;
}

/* The peer may be this very thread, which would expect to read what it has written. */
static bool has_queued_for(const struct stream *stream)
{
	uint32_t ports = stream->ports << 16 | stream->ports >> 16;
	struct queue_view view;

	if (!(LOAD(own_loop->senders) & SENDER_BIT(ports)) || !queue_look(own_loop, &view))
		return false;
	for (const struct entry *entry = view.queue->entries; entry < view_entry(&view); entry++)
		if (entry->deliver == stream_deliver && entry->stream.ports == ports)
			return true;
	return false;
}

static bool stream_receive(struct socket *socket, struct transfer *transfer)
{
	STREAM(socket)->is_read = !(transfer->flags & ~MSG_DONTWAIT) &&
				  !transfer->message.msg_controllen &&
				  transfer->size - 1 < INT32_MAX;
	coalesce_push();
	if (!STREAM(socket)->is_read || has_queued_for(STREAM(socket)))
		turn_flush();
	if (turn_has_queued() && peek_answer(socket, transfer))
		return true;
	counter_explain(COUNTER_READS, turn.is_busy && !turn.wants_flusher && !turn.calls_to_skip
					       ? "its input could not be read ahead"
					       : turn_reason());
	return false;
}

/* An empty write, which joins the socket's last and takes MSG_MORE off it. */
static bool queue_push(struct socket *socket, int fd)
{
	struct queue_view view;

	if (!turn_has_queued() || !turn_reserve(socket, 0, &view) ||
	    !socket_has_queued(socket, &view) || !(view.tail & TAIL_COUNT) ||
	    view_entry(&view)[-1].fd != fd || !view_entry(&view)[-1].size)
		return false;
	view_entry(&view)->stream = (struct stream_entry){ .flags = 0 };
	return turn_commit(&view, stream_deliver, fd, 0);
}

static void uncork(struct socket *socket, int fd)
{
	struct stream *stream = STREAM(socket);
	bool needs_push = !stream->is_split && stream->is_unpushed && !queue_push(socket, fd);

	/* Such a packet lacks PSH, and the peer acknowledges it late. It must not become a habit.
	 */
	if (needs_push && stream->needed_push)
		STORE(socket->has_failed, true);
	stream->needed_push = needs_push;
	if (stream->is_split || needs_push) {
		turn_flush();
		option_set(fd, SOL_TCP, TCP_CORK, 0);
	} else {
		counter_add(COUNTER_CORKS, 1);
	}
	/* Nagle would keep the last part waiting 40 ms for the first one's acknowledgement. */
	if (stream->is_split)
		connection_push(fd);
	stream->is_split = stream->has_pushed = stream->is_unpushed = false;
}

/* MSG_MORE does a cork's work. If the kernel's cork was in, we take over as it comes out. */
bool stream_set_cork(struct socket *socket, int fd, bool on)
{
	struct stream *stream = STREAM(socket);

	coalesce_push();
	if (!stream->owns_cork) {
		if (!on)
			option_set(fd, SOL_TCP, TCP_CORK, 0);
		stream->owns_cork = !on;
		return true;
	}
	if (on)
		counter_add(COUNTER_CORKS, 1);
	else
		uncork(socket, fd);
	__atomic_store_n(&stream->is_corked, on, __ATOMIC_SEQ_CST);
	return socket_is_ours(socket);
}

static void stream_release(int fd)
{
	struct stream *stream = STREAM(socket_at(fd));

	if (LOAD(stream->owns_cork))
		option_set(fd, SOL_TCP, TCP_CORK,
			   __atomic_load_n(&stream->is_corked, __ATOMIC_SEQ_CST));
}

const struct socket_type stream_type = { stream_send, stream_receive, stream_release };
