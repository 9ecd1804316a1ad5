// SPDX-License-Identifier: MIT
/* Steps on UDP sockets, by the program and by its peers. */
#include "program.h"

#define FIRST_PORT 8000
#define UNUSED_PORT 6000

/* udp-open SLOT PEER [connected] */
bool do_udp_open(const struct step *step)
{
	struct slot *slot = step->slot;
	struct sockaddr_in name;
	int fd;

	if (step->numbers[0] < STREAM_SLOTS)
		return false;
	close_slot(slot);
	slot->port = FIRST_PORT + state->datagram_sockets++;
	slot->peer = has(step, "connected") ? (int)step->numbers[1] % UDP_PEERS : -1;
	name = loopback(slot->port);
	fd = MUST(socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0));
	MUST(bind(fd, &name, sizeof(name)));
	if (slot->peer >= 0) {
		name = loopback(UDP_PEER_PORT + slot->peer);
		MUST(connect(fd, &name, sizeof(name)));
	}
	open_slot(slot, fd);
	return true;
}

static int choose_peer(const struct step *step)
{
	return step->slot->peer >= 0 ? step->slot->peer : (int)step->numbers[1] % UDP_PEERS;
}

static void spoil_address(const struct step *step, struct transfer *transfer)
{
	if (has(step, "port-zero"))
		transfer->name->sin_port = 0;
	else if (has(step, "broadcast"))
		transfer->name->sin_addr.s_addr |= htonl(IN_CLASSA_HOST);
	else if (has(step, "wrong-family"))
		transfer->name->sin_family = AF_UNIX;
	else if (has(step, "short-address"))
		transfer->name_size = 8;
	else if (has(step, "bad-address"))
		transfer->name = (void *)8;
}

/* udp-send SLOT PEER SIZE SPELLING [ADDRESS] [BUFFER] */
bool do_udp_send(const struct step *step)
{
	int index = choose_peer(step);
	struct udp_peer *peer = &state->udp_peers[index];
	struct sockaddr_in name = loopback(UDP_PEER_PORT + index);
	struct transfer transfer = { .fd = step->slot->fd,
				     .size = MIN(step->numbers[2], LONGEST_TRANSFER) };
	long result;

	/* An empty writev() sends nothing. */
	if (peer->accepted == MOST_DATAGRAMS ||
	    (!transfer.size && (has(step, "writev") || has(step, "pwritev2"))))
		return false;
	transfer.bytes =
		choose_buffer(step, datagram_text(index, peer->accepted), transfer.size, false);
	if (step->slot->peer < 0) {
		transfer.name = &name;
		transfer.name_size = sizeof(name);
		spoil_address(step, &transfer);
	}
	begin_call();
	result = transmit(step, &transfer);
	end_call(BYPASSED_DATAGRAM_SEND, result);
	if (peer->is_gone)
		await_loopback();
	else if (result >= 0)
		peer->datagrams[peer->accepted++] =
			(struct datagram){ .size = (int)result, .port = step->slot->port };
	observe(" peer=%d", index);
	observe_result("result", result);
	return true;
}

/* udp-receive SLOT SIZE SPELLING [peek] [BUFFER] */
bool do_udp_receive(const struct step *step)
{
	struct sockaddr_in name = { 0 };
	struct transfer transfer;
	long result = -ECONNREFUSED;

	if (step->slot->is_blocking)
		return false;
	/* Tries again after an error from a dead peer, so that both runs take the same datagram. */
	for (int tries = 0; tries < 3 && result == -ECONNREFUSED; tries++) {
		if (tries == 1)
			observe(" refused=1");
		transfer = (struct transfer){ .fd = step->slot->fd,
					      .bytes = choose_buffer(step, input, 0, true),
					      .size = MIN(step->numbers[1], LONGEST_TRANSFER),
					      .name = &name,
					      .name_size = sizeof(name) };
		result = receive(step, &transfer);
	}
	observe_result("result", result);
	observe(" digest=%x port=%d flags=%x", digest(transfer.bytes, result), ntohs(name.sin_port),
		transfer.flags);
	return true;
}

/* udp-peer-send SLOT PEER SIZE */
bool do_udp_peer_send(const struct step *step)
{
	struct sockaddr_in name = loopback(step->slot->port);

	MUST(sys(SYS_sendto, FIRST_UDP_PEER_FD + choose_peer(step),
		 state->text + state->next_step % TEXT_PERIOD, MIN(step->numbers[2], 9000), 0,
		 &name, sizeof(name)));
	await_loopback();
	return true;
}

/* udp-peer-read PEER [await] */
bool do_udp_peer_read(const struct step *step)
{
	long peer = step->numbers[0];

	if (peer >= UDP_PEERS || state->udp_peers[peer].is_gone)
		return false;
	if (has(step, "await")) {
		datagram_peer_await((int)peer);
		observe(" awaited=1");
	} else {
		datagram_peer_read((int)peer);
	}
	observe_datagram_peer((int)peer);
	return true;
}

/* udp-peer-end PEER: once it is connected elsewhere, the kernel answers "port unreachable". */
bool do_udp_peer_end(const struct step *step)
{
	struct sockaddr_in elsewhere = loopback(UNUSED_PORT);

	if (!do_udp_peer_read(step))
		return false;
	MUST(sys(SYS_connect, FIRST_UDP_PEER_FD + step->numbers[0], &elsewhere, sizeof(elsewhere)));
	state->udp_peers[step->numbers[0]].is_gone = true;
	return true;
}
