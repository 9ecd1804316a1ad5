// SPDX-License-Identifier: MIT
/* The calls on a socket that has a link. */
#include <fcntl.h>
#include <netinet/tcp.h>

#include "internal.h"
#include "io/tcp/tcp.h"

#define SERVED_SEND_FLAGS (MSG_DONTWAIT | MSG_NOSIGNAL | MSG_MORE)
#define SERVED_RECEIVE_FLAGS (MSG_DONTWAIT | MSG_NOSIGNAL | MSG_CMSG_CLOEXEC | MSG_TRUNC | MSG_PEEK)

/* Beside a link, a call that moves bytes through the kernel takes two more syscalls. */
#define MOST_CREDIT 1024
#define COST_OF_A_MISS 2

/* More than one in a signal handler, whose interrupted call may be on its way to the kernel. */
#define CALLS_UNDER_WAY(socket) (*MODE_STATE(socket, unsigned int))

bool local_start(struct socket *socket, int fd)
{
	const char *why = "it has as many links as it may";
	struct hold hold;
	struct link *link;

	STORE(socket->is_linked, true);
	hub_enter(&hold, hub_own());
	link = link_create(hold.hub, fd);
	if (link && (why = meeting_begin(link)))
		link_give_up(link, why);
	hub_leave(&hold);
	STORE(endpoint_at(fd)->reason,
	      why ?: "it is waiting for the other end, which may be paused");
	/* After the link exists: a flusher that stops later than this will end it. */
	if (!why && !flusher_is_running())
		turn_start_flusher();
	if (!why && !flusher_is_running())
		local_end(fd);
	return LOAD(endpoint_at(fd)->link);
}

/* Returns the link, entered, if it has lanes. */
static struct link *begin_call(struct hold *hold, struct socket *socket, int fd)
{
	struct link *link;
	const char *why;

	if (flusher_is_due())
		turn_renew_flusher();
	link = link_enter(hold, fd);
	if (!link) {
		socket_release(fd, 0);
		return NULL;
	}
	CALLS_UNDER_WAY(socket)++;
	link->calls++;
	if (likely(link_is_joined(link)))
		return link;
	why = meeting_step(link);
	if (why)
		link_end(link, why);
	hub_leave(hold);
	return NULL;
}

static void end_call(struct hold *hold, struct link *link)
{
	if (link->is_ended || __atomic_load_n(&link->out.lane->is_ended, __ATOMIC_SEQ_CST))
		link_end(link, PEER_LEFT);
	else if (link->credit < 0)
		link_give_up(link, TOO_LONG);
	hub_leave(hold);
}

void local_transferred(int fd)
{
	struct socket *socket = local_manages(fd) ? socket_find(fd) : NULL;

	if (socket && socket_is_ours(socket) && CALLS_UNDER_WAY(socket))
		CALLS_UNDER_WAY(socket)--;
}

static void note_served(struct link *link, enum counter counter)
{
	link->credit += link->credit < MOST_CREDIT;
	counter_add(counter, 1);
}

static void note_missed(struct link *link, enum counter counter)
{
	link->credit -= COST_OF_A_MISS;
	counter_explain(counter, "some of its messages are too long, or are read late");
}

static bool write_lane(struct link *link, struct socket *socket, struct transfer *transfer)
{
	char *room;

	if (link->is_ended || LOAD(link->out.lane->is_ended) || LOAD(socket->error) ||
	    (!link->out.is_open && (transfer->size > LANE_BYTES || CALLS_UNDER_WAY(socket) > 1 ||
				    !outlet_open(&link->out, link->fd))))
		return false;
	room = outlet_reserve(&link->out, transfer->size);
	if (!room || !transfer_gather(transfer, room))
		return false;
	if (outlet_commit(&link->out, transfer->size))
		link_ring(link);
	transfer->result = (long)transfer->size;
	if (transfer->is_from_file)
		*transfer->offset += transfer->result;
	return true;
}

static bool local_send(struct socket *socket, struct transfer *transfer)
{
	struct hold hold;
	struct link *link;
	bool is_served;

	turn_flush();
	link = begin_call(&hold, socket, transfer->fd);
	if (!link)
		return false;
	is_served = transfer->size && !(transfer->flags & ~SERVED_SEND_FLAGS) &&
		    !transfer->message.msg_name && !transfer->message.msg_controllen &&
		    write_lane(link, socket, transfer);
	if (is_served) {
		note_served(link, COUNTER_LOCAL_WRITES);
	} else {
		link_take_back(link);
		note_missed(link, COUNTER_LOCAL_WRITES);
	}
	end_call(&hold, link);
	return is_served;
}

static bool would_block(struct link *link, const struct transfer *transfer)
{
	struct timeval timeout = { 0 };

	if (transfer->flags & MSG_DONTWAIT)
		return false;
	if (link->has_settings)
		return link->is_blocking;
	link->has_settings = true;
	link->is_blocking = !(sys(SYS_fcntl, link->fd, F_GETFL) & O_NONBLOCK);
	if (link->is_blocking)
		sys(SYS_getsockopt, link->fd, SOL_SOCKET, SO_RCVTIMEO, &timeout,
		    &(socklen_t){ sizeof(timeout) });
	link->receive_timeout = (struct timespec){ timeout.tv_sec, timeout.tv_usec * MICROSECOND };
	return link->is_blocking;
}

/* Returns false if the lane has bytes after all. */
static bool read_socket(struct link *link, struct transfer *transfer)
{
	const long result = transfer->result = inlet_read_socket(&link->in, transfer);

	if (result > 0 && !(transfer->flags & MSG_PEEK)) {
		note_missed(link, COUNTER_LOCAL_READS);
	} else if (result <= 0 && result != -EAGAIN && result != -EFAULT) {
		if (inlet_outlives_socket(&link->in, link->fd)) {
			stream_fail(link->fd, result);
			return false;
		}
		link_take_back(link);
		STORE(link->out.lane->is_ended, true);
	}
	return true;
}

/* A Unix stream ignores the flag. */
static bool discards(const struct transfer *transfer)
{
	return (transfer->flags & MSG_TRUNC) && !LOAD(endpoint_at(transfer->fd)->is_unix);
}

/* Returns false if only the kernel can. A peer could change what was peeked at in a lane. */
static bool read_link(struct link *link, struct transfer *transfer)
{
	/* A second try follows a taking back, and a third the end of the socket. */
	for (int tries = 0; tries < 3; tries++) {
		struct run run = link_unread(link);

		if (!run.size || run.state != LANE_OPEN) {
			if (run.state == LANE_OPEN && !link->in.promised &&
			    !transfer->is_readable && would_block(link, transfer))
				break;
			if (!read_socket(link, transfer))
				continue;
			if (transfer->result != -EAGAIN)
				return true;
			break;
		}
		run.size = run.size < transfer->size ? run.size : transfer->size;
		if ((transfer->flags & MSG_PEEK) ||
		    (!discards(transfer) &&
		     !transfer_scatter(transfer, lane_bytes(link->in.lane, run), run.size)))
			return false;
		if (inlet_consume(&link->in, run, run.size)) {
			transfer->message.msg_namelen = 0;
			transfer->message.msg_flags = transfer->flags & MSG_CMSG_CLOEXEC;
			transfer->result = run.size;
			note_served(link, COUNTER_LOCAL_READS);
			return true;
		}
	}
	transfer->result = would_block(link, transfer) ? MUST_WAIT : -EAGAIN;
	/* Only a handler that we have wrapped tells us whether to restart. */
	return transfer->result != MUST_WAIT || signals_are_wrapped();
}

static bool has_input_on_its_way(struct link *link)
{
	const struct run run = link_unread(link);

	return run.size && run.state != LANE_OPEN;
}

/* A Unix socket gives its sender's name. */
static bool asks_only_for_bytes(const struct transfer *transfer)
{
	return !(transfer->flags & ~SERVED_RECEIVE_FLAGS) && !transfer->message.msg_controllen &&
	       !(transfer->message.msg_name && LOAD(endpoint_at(transfer->fd)->is_unix));
}

static bool local_receive(struct socket *socket, struct transfer *transfer)
{
	bool is_served = asks_only_for_bytes(transfer) && transfer->size - 1 < INT32_MAX;
	bool is_overdue = false;
	struct hold hold;

	if (is_served) {
		struct link *link = begin_call(&hold, socket, transfer->fd);

		if (!link)
			return false;
		is_served = read_link(link, transfer);
		is_overdue = is_served && transfer->result == -EAGAIN && has_input_on_its_way(link);
		end_call(&hold, link);
	}
	/* EAGAIN would be wrong. A release waits for the bytes, and within bounds. */
	if (is_overdue) {
		socket_release(transfer->fd, 0);
		return false;
	}
	if (!is_served)
		socket_leave(transfer->fd, WHY_UNUSUAL_CALL);
	return is_served;
}

const struct socket_type local_type = { local_send, local_receive, link_release };

bool local_configuring(int fd)
{
	struct hold hold;
	struct link *link =
		local_manages(fd) && socket_is_ours(socket_find(fd)) ? link_enter(&hold, fd) : NULL;

	if (link) {
		link->has_settings = false;
		hub_leave(&hold);
	}
	return link;
}

bool local_saves_error_for_read(int fd)
{
	return endpoint_find(fd) && LOAD(endpoint_at(fd)->is_unix);
}

bool local_tolerates_option(int level, int name)
{
	if (level == SOL_SOCKET)
		return name == SO_RCVTIMEO || name == SO_SNDTIMEO || name == SO_KEEPALIVE;
	return level == SOL_TCP && (name == TCP_CORK || name == TCP_QUICKACK);
}

/* The lane comes first, since bytes move only from there to the kernel. */
int local_unread(int fd)
{
	struct hold hold;
	struct link *link = link_enter(&hold, fd);
	uint32_t promised = 0, queued;

	if (link && link_is_joined(link)) {
		link_promise(link);
		promised = link->in.promised;
	}
	if (link)
		hub_leave(&hold);
	queued = queued_input(fd);
	return (int)(queued > promised ? queued : promised);
}
