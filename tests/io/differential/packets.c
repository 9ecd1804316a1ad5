// SPDX-License-Identifier: MIT
/* Steps on a blocking raw socket. Each packet starts with its number. */
#include <netinet/ip.h>

#include "program.h"

#define MOST_UNREAD 80 /* which fit the default buffer */
#define SHORTEST (sizeof(struct iphdr) + sizeof(int))

static size_t text_size(int number)
{
	return number * 37 % 300;
}

static void send_packet(void)
{
	struct sockaddr_in name = loopback(0);
	int number = state->packets.sent++;
	char packet[512];

	memcpy(packet, &number, sizeof(number));
	memcpy(packet + sizeof(number), state->text + number, text_size(number));
	MUST(sys(SYS_sendto, PACKET_PEER_FD, packet, sizeof(number) + text_size(number), 0, &name,
		 sizeof(name)));
	state->packets.unread++;
}

static bool has_room_for(long count)
{
	return state->packets.fd && state->packets.unread + count <= MOST_UNREAD &&
	       state->packets.sent + count <= MOST_PACKETS;
}

bool do_packet_open(const struct step *step UNUSED)
{
	long fd;

	if (state->packets.fd)
		close(state->packets.fd);
	if (state->packets.alias)
		close(state->packets.alias);
	fd = RESULT(socket(AF_INET, SOCK_RAW, PACKET_PROTOCOL));
	observe_result("fd", fd);
	state->packets.fd = fd < 0 ? 0 : (int)fd;
	state->packets.alias = state->packets.unread = 0;
	state->packets.oldest = state->packets.sent;
	state->packets.may_have_lost = false;
	state->packets.image = state->images;
	return true;
}

/* packet-peer-send COUNT */
bool do_packet_peer_send(const struct step *step)
{
	if (!has_room_for(step->numbers[0]))
		return false;
	for (long i = 0; i < step->numbers[0]; i++)
		send_packet();
	await_loopback();
	return true;
}

/* Says how many unread packets are older than this one, and whether it is as it was sent. */
static void observe_packet(const struct step *step, const struct transfer *transfer, long result)
{
	int number, older = 0;
	size_t whole;

	memcpy(&number, transfer->bytes + sizeof(struct iphdr), sizeof(number));
	whole = SHORTEST + text_size(number);
	if (number < state->packets.oldest || number >= state->packets.sent ||
	    state->packets.is_read[number] || (size_t)result != MIN(whole, transfer->size) ||
	    memcmp(transfer->bytes + SHORTEST, state->text + number, result - SHORTEST) != 0) {
		observe(" wrong=1");
		return;
	}
	if ((has(step, "recvmsg") || has(step, "recvmmsg")) &&
	    transfer->flags != (whole > transfer->size ? MSG_TRUNC : 0))
		observe(" flags=%x", transfer->flags);
	for (int i = state->packets.oldest; i < number; i++)
		older += !state->packets.is_read[i];
	observe(" older=%d", older);
	if (!has(step, "peek")) {
		state->packets.is_read[number] = true;
		state->packets.unread--;
	}
	/* What an earlier image had read ahead is gone. */
	if (state->packets.image != state->images) {
		state->packets.oldest = number;
		state->packets.image = state->images;
		state->packets.may_have_lost = true;
	}
}

/* packet-read SIZE SPELLING [peek] [duplicate] */
bool do_packet_read(const struct step *step)
{
	bool is_stranger = has(step, "duplicate") || strstr(step->context, "child");
	struct sockaddr_in name = { 0 };
	struct transfer transfer = { .fd = state->packets.fd,
				     .bytes = input,
				     .size = SHORTEST + MIN(step->numbers[0], 65536),
				     .name = &name,
				     .name_size = sizeof(name) };
	long result;

	if (!has_room_for(1))
		return false;
	if (has(step, "duplicate")) {
		state->packets.alias = state->packets.alias ?: MUST(dup(state->packets.fd));
		transfer.fd = state->packets.alias;
	}
	/* The read must not block, even if all the packets so far are out of its reach. */
	if (is_stranger || !state->packets.unread || state->packets.image != state->images ||
	    state->packets.may_have_lost) {
		send_packet();
		await_loopback();
	}
	begin_call();
	result = receive(step, &transfer);
	end_call(BYPASSED_PACKET_READ, result);
	if (result < (long)SHORTEST) {
		observe_result("result", result);
		return true;
	}
	observe_packet(step, &transfer, result);
	observe(" from=%x/%u control=%zu", name.sin_addr.s_addr, transfer.name_size,
		transfer.control_size);
	return true;
}

/* packet-poll [select] */
bool do_packet_poll(const struct step *step)
{
	int fd = state->packets.fd;
	fd_set reads;

	if (!fd)
		return false;
	FD_ZERO(&reads);
	FD_SET(fd, &reads);
	observe_result("result",
		       RESULT(has(step, "select")
				      ? select(fd + 1, &reads, NULL, NULL, &(struct timeval){ 0 })
				      : poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0)));
	return true;
}

/* From now on, each packet comes with control data. */
bool do_packet_option(const struct step *step UNUSED)
{
	if (!state->packets.fd)
		return false;
	MUST(setsockopt(state->packets.fd, IPPROTO_IP, IP_RECVTTL, &(int){ 1 }, sizeof(int)));
	return true;
}
