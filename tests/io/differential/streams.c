// SPDX-License-Identifier: MIT
/* Steps on TCP connections, by the program and by its peers. */
#include <linux/sockios.h>

#include "program.h"

/* Below these no ordinary buffer fills, so the results do not depend on timing. */
#define MOST_UNREAD_OUTPUT 100000
#define MOST_UNREAD_INPUT 30000

struct connection *connection_of(const struct slot *slot)
{
	return &state->connections[slot->connection];
}

static void set_unseen(long fd, int level, int name, int value)
{
	MUST(sys(SYS_setsockopt, fd, level, name, &value, sizeof(value)));
}

/* Accepted sockets inherit these. Reno, because the machine's default may pace its packets. */
static void configure(const struct step *step, long ours, long peer)
{
	MUST(sys(SYS_setsockopt, ours, IPPROTO_TCP, TCP_CONGESTION, "reno", 4));
	MUST(sys(SYS_setsockopt, peer, IPPROTO_TCP, TCP_CONGESTION, "reno", 4));
	set_unseen(peer, IPPROTO_TCP, TCP_NODELAY, 1);
	if (!has(step, "nagle"))
		MUST(setsockopt(ours, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)));
	if (has(step, "inline"))
		MUST(setsockopt(ours, SOL_SOCKET, SO_OOBINLINE, &(int){ 1 }, sizeof(int)));
	if (has(step, "small-buffer"))
		MUST(setsockopt(ours, SOL_SOCKET, SO_SNDBUF, &(int){ 4096 }, sizeof(int)));
	if (has(step, "small-buffer") || has(step, "small-window")) {
		set_unseen(peer, SOL_SOCKET, SO_RCVBUF, 2048);
		set_unseen(peer, IPPROTO_TCP, TCP_MAXSEG, 536);
	}
}

/* Returns the program's end. The peer's is left at @peer. */
static int make_connection(const struct step *step, int peer)
{
	struct sockaddr_in name = loopback(10000 + peer);
	int fd = MUST(socket(AF_INET, SOCK_STREAM | (has(step, "connect") ? SOCK_NONBLOCK : 0), 0));
	int listener = has(step, "connect") ? peer : fd;
	long accepted;

	move_descriptor(sys(SYS_socket, AF_INET, SOCK_STREAM, 0), peer);
	configure(step, fd, peer);
	MUST(sys(SYS_bind, listener, &name, sizeof(name)));
	MUST(listener == fd ? listen(fd, 1) : sys(SYS_listen, peer, 1));
	if (has(step, "connect")) {
		observe_result("result", RESULT(connect(fd, &name, sizeof(name))));
		move_descriptor(sys(SYS_accept4, peer, NULL, NULL, 0), peer);
		return fd;
	}
	MUST(sys(SYS_connect, peer, &name, sizeof(name)));
	if (has(step, "accept")) {
		accepted = MUST(accept(listener, NULL, NULL));
		MUST(fcntl(accepted, F_SETFL, O_NONBLOCK));
	} else {
		accepted = MUST(accept4(listener, NULL, NULL, SOCK_NONBLOCK));
	}
	close(listener);
	return (int)accepted;
}

/* connect SLOT [accept|connect] [nagle] [inline] [small-buffer|small-window] */
bool do_connect(const struct step *step)
{
	int index = state->connection_count;
	struct connection *connection = &state->connections[index + 1];
	struct rights rights;

	/* Connection 0 stands for none. */
	if (step->numbers[0] >= STREAM_SLOTS || ++index == MOST_CONNECTIONS)
		return false;
	close_slot(step->slot);
	state->connection_count = step->slot->connection = index;
	connection->is_tiny = has(step, "small-buffer") || has(step, "small-window");
	connection->has_nagle = has(step, "nagle");
	connection->has_urgent_inline = has(step, "inline");
	open_slot(step->slot, make_connection(step, peer_fd(connection)));
	rights_init(&rights, peer_fd(connection), index);
	MUST(sys(SYS_sendmsg, TO_HARNESS_FD, &rights.message, 0));
	observe(" connection=%d", index);
	return true;
}

/* write SLOT SIZE SPELLING [nosignal] [more] [BUFFER] */
bool do_write(const struct step *step)
{
	struct connection *connection = connection_of(step->slot);
	struct transfer transfer = { .fd = step->slot->fd, .size = step->numbers[1] };
	long result;

	if (connection->is_tiny ? step->slot->is_blocking || transfer.size > LONGEST_TRANSFER
				: connection->offered + transfer.size > MOST_UNREAD_OUTPUT)
		return false;
	/* After a short write, stdio does not say how much it wrote. */
	if (connection->is_tiny && has(step, "dprintf"))
		return false;
	connection->offered += (long)transfer.size;
	connection->has_burst |= connection->offered > MOST_UNREAD_INPUT;
	connection->has_more |= has(step, "more");
	transfer.bytes = choose_buffer(step, output_text(connection, connection->accepted),
				       transfer.size, false);
	begin_call();
	result = transmit(step, &transfer);
	end_call(has(step, "write") || has(step, "writev") ? SENT_AS_HEADER : BYPASSED_STREAM_CALL,
		 result);
	if (result > 0) {
		connection->accepted += result;
		connection->has_more = has(step, "more");
		if (!connection->has_more && !connection->is_corked)
			connection->finished = connection->accepted;
	}
	observe_result("result", result);
	if (connection->is_tiny)
		observe(" backlog=%ld", connection->accepted - connection->received);
	/* The peer may answer with a reset. */
	if (connection->peer_is_gone)
		await_loopback();
	return true;
}

/* unsent SLOT: whether the kernel is holding bytes that the program has finished. */
bool do_unsent(const struct step *step)
{
	const struct connection *connection = connection_of(step->slot);
	int unsent = 0;

	if (connection->is_tiny || connection->has_nagle || connection->has_burst ||
	    connection->peer_is_gone)
		return false;
	await_loopback();
	sys(SYS_ioctl, step->slot->fd, SIOCOUTQNSD, &unsent);
	observe(" held=%d", unsent > connection->accepted - connection->finished +
					     connection->is_shut_for_writing);
	return true;
}

static long read_and_check(const struct step *step, long size, long skipped)
{
	struct connection *connection = connection_of(step->slot);
	struct sockaddr_in name;
	struct transfer transfer = { .fd = step->slot->fd,
				     .bytes = choose_buffer(step, input, 0, true),
				     .size = size,
				     .name = &name,
				     .name_size = sizeof(name) };
	long result;

	begin_call();
	result = receive(step, &transfer);
	end_call(BYPASSED_STREAM_CALL, result);
	if (result > 0 &&
	    (result > size || transfer.name_size || transfer.control_size ||
	     connection->taken + skipped + result > connection->sent ||
	     memcmp(transfer.bytes, input_text(connection, connection->taken + skipped), result) !=
		     0))
		observe(" wrong=1");
	return result;
}

/*
 * read SLOT SIZE SPELLING [peek] [BUFFER]
 *
 * If the first call gives less than the peer has sent, the step waits and reads the rest. So both
 * runs go on from the same place in the stream, and the wait must report what had come since.
 */
bool do_read(const struct step *step)
{
	struct connection *connection = connection_of(step->slot);
	long size = MIN(step->numbers[1], LONGEST_TRANSFER);
	long due = MIN(size, connection->sent - connection->taken), total = 0, result;
	bool has_ended = connection->peer_has_shut || connection->peer_is_gone;

	if (step->slot->is_blocking && connection->sent == connection->taken)
		return false;
	result = read_and_check(step, size, 0);
	observe_result("first", result);
	for (int tries = 0; tries < 3; tries++) {
		bool is_short = result > 0 && total + result < due;

		if (!is_short && !(result == -EAGAIN && (due || has_ended)))
			break;
		if (is_short && !has(step, "peek"))
			total += result;
		if (poll(&(struct pollfd){ step->slot->fd, POLLIN, 0 }, 1, 0) != 1)
			observe(" unreported=1");
		result = read_and_check(step, size - total, total);
	}
	total += result > 0 ? result : 0;
	observe_result("result", total ?: result);
	if (!has(step, "peek"))
		connection->taken += total;
	return true;
}

bool do_read_urgent(const struct step *step)
{
	char byte = 0;

	observe_result("result", RESULT(recv(step->slot->fd, &byte, 1, MSG_OOB)));
	observe(" byte=%d", byte);
	return true;
}

/* option SLOT VALUE cork|nodelay|keepalive */
bool do_option(const struct step *step)
{
	struct connection *connection = connection_of(step->slot);
	int value = !!step->numbers[1], level = IPPROTO_TCP, name = TCP_CORK;

	if (has(step, "cork")) {
		connection->is_corked = value;
		connection->finished = value ? connection->finished : connection->accepted;
	} else if (has(step, "nodelay")) {
		name = TCP_NODELAY;
		connection->has_nagle |= !value;
	} else {
		level = SOL_SOCKET;
		name = SO_KEEPALIVE;
	}
	observe_result("result",
		       RESULT(setsockopt(step->slot->fd, level, name, &value, sizeof(value))));
	return true;
}

/* shutdown SLOT read|write|both */
bool do_shutdown(const struct step *step)
{
	int how = has(step, "read") ? SHUT_RD : has(step, "write") ? SHUT_WR : SHUT_RDWR;
	struct connection *connection = connection_of(step->slot);

	/* Its FIN would leave, and the socket change state, whenever the window opens. */
	if (connection->is_tiny || connection->has_burst)
		return false;
	connection->is_shut_for_reading |= how != SHUT_WR;
	connection->is_shut_for_writing |= how != SHUT_RD;
	observe_result("result", RESULT(shutdown(step->slot->fd, how)));
	await_loopback();
	return true;
}

/* The congestion window can hold a peer's bytes back until the program's delayed ACK. */
static void await_departure(int fd)
{
	long deadline = milliseconds() + state->patience;
	int unsent = 0;

	while (!sys(SYS_ioctl, fd, SIOCOUTQNSD, &unsent) && unsent && milliseconds() < deadline)
		sys(SYS_nanosleep, &(struct timespec){ .tv_nsec = 1000000 }, NULL);
	await_loopback();
}

/* peer-send SLOT SIZE [urgent] */
bool do_peer_send(const struct step *step)
{
	struct connection *connection = connection_of(step->slot);
	bool is_urgent = has(step, "urgent");
	long size = is_urgent ? 1 : step->numbers[1];

	/* A second urgent byte would move the first into the stream. */
	if (connection->peer_has_shut || connection->peer_is_gone ||
	    connection->is_shut_for_reading || (is_urgent && connection->has_sent_urgent) ||
	    connection->sent + size - connection->taken > MOST_UNREAD_INPUT)
		return false;
	size = sys(SYS_sendto, peer_fd(connection), input_text(connection, connection->sent), size,
		   MSG_NOSIGNAL | (is_urgent ? MSG_OOB : 0));
	observe_result("result", size);
	if (size < 0)
		return true;
	await_departure(peer_fd(connection));
	connection->has_sent_urgent |= is_urgent;
	if (!is_urgent || connection->has_urgent_inline)
		connection->sent += size;
	return true;
}

/* peer-read SLOT [await]: with "await", the program blocks unseen until all has arrived. */
bool do_peer_read(const struct step *step)
{
	struct connection *connection = connection_of(step->slot);

	if (!step->slot->connection || connection->peer_is_gone)
		return false;
	if (has(step, "await") && !connection->is_corked && !connection->has_more) {
		stream_peer_await(connection, false);
		observe(" awaited=1");
	} else {
		stream_peer_read(connection);
	}
	observe_stream_peer(connection);
	connection->offered = 0;
	connection->has_burst &= !step->slot->is_open;
	return true;
}

/*
 * peer-end SLOT half|close|reset
 *
 * The harness holds the socket too, so these stand in for close(). After "close", the peer answers
 * more data with a reset.
 */
bool do_peer_end(const struct step *step)
{
	struct connection *connection = connection_of(step->slot);
	int fd = peer_fd(connection);

	/* Output that a timer releases would draw the reset at no fixed step. */
	if (connection->peer_is_gone ||
	    (has(step, "close") && (connection->is_tiny || connection->is_corked ||
				    connection->has_more || connection->has_nagle)))
		return false;
	if (has(step, "half")) {
		sys(SYS_shutdown, fd, SHUT_WR);
		connection->peer_has_shut = true;
		await_departure(fd);
		return true;
	}
	stream_peer_read(connection);
	observe_stream_peer(connection);
	connection->peer_is_gone = true;
	if (has(step, "close")) {
		sys(SYS_shutdown, fd, SHUT_RDWR);
		await_departure(fd);
	} else {
		sys(SYS_connect, fd, &(struct sockaddr){ .sa_family = AF_UNSPEC },
		    sizeof(struct sockaddr));
		await_loopback();
	}
	return true;
}
