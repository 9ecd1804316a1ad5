// SPDX-License-Identifier: MIT
/*
 * What the peers receive. They check it against what the program's calls accepted, and report how
 * much is missing, so a short write in one run does not shift all that follows.
 */
#include "state.h"

/* Where struct tcp_info has tcpi_data_segs_in, which glibc's lacks. */
#define DATA_SEGMENTS_IN 38

static char buffer[LONGEST_TRANSFER];

const char *output_text(const struct connection *connection, long offset)
{
	return state->text + ((connection - state->connections) * 7919 + offset) % TEXT_PERIOD;
}

const char *input_text(const struct connection *connection, long offset)
{
	return output_text(connection, offset + TEXT_PERIOD / 2);
}

const char *datagram_text(int peer, int index)
{
	return state->text + (peer * 40009 + index * 13) % TEXT_PERIOD;
}

int peer_fd(const struct connection *connection)
{
	return FIRST_TCP_PEER_FD + (int)(connection - state->connections);
}

/* Loopback may leave packets to ksoftirqd. It keeps their order, so ours arrives after them. */
void await_loopback(void)
{
	char byte = 0;

	sys(SYS_sendto, BARRIER_FD, &byte, 1);
	while (sys(SYS_recvfrom, BARRIER_FD, &byte, 1) == -EINTR)
		;
}

static void await_input(int fd)
{
	sys(SYS_ppoll, (&(struct pollfd){ fd, POLLIN, 0 }), 1,
	    &(struct timespec){ .tv_nsec = 10000000 });
}

static bool stream_peer_read_once(struct connection *connection)
{
	int fd = peer_fd(connection);
	long size = sys(SYS_recvfrom, fd, buffer, sizeof(buffer), MSG_DONTWAIT);

	if (size <= 0) {
		if (size != -EAGAIN)
			connection->end = size ? END_RESET : END_CLEAN;
		return false;
	}
	if (connection->received + size > connection->accepted ||
	    memcmp(buffer, output_text(connection, connection->received), size) != 0)
		connection->is_wrong = true;
	connection->received += size;
	return true;
}

/* Takes all that the kernel can be brought to send now. */
void stream_peer_read(struct connection *connection)
{
	for (int idle = 0; !connection->end && idle < 2; idle++) {
		/* A delayed ACK would hold output back, by Nagle or the congestion window. */
		sys(SYS_setsockopt, peer_fd(connection), IPPROTO_TCP, TCP_QUICKACK, &(int){ 1 },
		    sizeof(int));
		await_loopback();
		while (stream_peer_read_once(connection))
			idle = 0;
		if (connection->received == connection->accepted)
			break;
	}
}

void stream_peer_await(struct connection *connection, bool until_end)
{
	long deadline = milliseconds() + state->patience;

	for (;;) {
		stream_peer_read(connection);
		if (connection->end || milliseconds() > deadline ||
		    (!until_end && connection->received >= connection->accepted))
			return;
		await_input(peer_fd(connection));
	}
}

void observe_stream_peer(const struct connection *connection)
{
	static const char *const ends[] = { "open", "clean", "reset" };
	uint32_t info[DATA_SEGMENTS_IN + 1] = { 0 };

	sys(SYS_getsockopt, peer_fd(connection), IPPROTO_TCP, TCP_INFO, info,
	    &(socklen_t){ sizeof(info) });
	observe(" missing=%ld wrong=%d end=%s packets=%u",
		connection->accepted - connection->received, connection->is_wrong,
		ends[connection->end], info[DATA_SEGMENTS_IN]);
	if (connection->is_tiny || connection->is_corked || connection->has_more ||
	    (connection->end == END_RESET && (connection->has_nagle || connection->has_burst)))
		observe(" timed=1");
}

static void match_datagram(int index, long size, int port)
{
	struct udp_peer *peer = &state->udp_peers[index];

	while (peer->oldest < peer->accepted && peer->datagrams[peer->oldest].has_arrived)
		peer->oldest++;
	for (int i = peer->oldest; i < peer->accepted; i++) {
		struct datagram *sent = &peer->datagrams[i];

		if (sent->has_arrived || sent->size != size || sent->port != port ||
		    memcmp(buffer, datagram_text(index, i), size) != 0)
			continue;
		sent->has_arrived = true;
		peer->received++;
		if (i < peer->newest)
			peer->overtaken++;
		else
			peer->newest = i;
		return;
	}
	peer->is_wrong = true;
}

void datagram_peer_read(int peer)
{
	struct sockaddr_in from = { 0 };
	long size;

	await_loopback();
	while ((size = sys(SYS_recvfrom, FIRST_UDP_PEER_FD + peer, buffer, sizeof(buffer),
			   MSG_DONTWAIT, &from, &(socklen_t){ sizeof(from) })) >= 0)
		match_datagram(peer, size, ntohs(from.sin_port));
}

void datagram_peer_await(int peer)
{
	long deadline = milliseconds() + state->patience;

	for (;;) {
		datagram_peer_read(peer);
		if (state->udp_peers[peer].received == state->udp_peers[peer].accepted ||
		    milliseconds() > deadline)
			return;
		await_input(FIRST_UDP_PEER_FD + peer);
	}
}

void observe_datagram_peer(int index)
{
	struct udp_peer *peer = &state->udp_peers[index];

	observe(" missing=%d wrong=%d overtaken=%d", peer->accepted - peer->received,
		peer->is_wrong, peer->overtaken);
	peer->overtaken = 0;
}
