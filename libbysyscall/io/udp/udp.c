// SPDX-License-Identifier: MIT
/* The calls on a UDP socket that this thread's loop manages. */
#include "udp.h"

#include <netinet/udp.h>
#include <string.h>

/* Any path takes this much in one piece, so that its size is never a late error. */
#define LONGEST_DATAGRAM 1232
#define DATAGRAM_OVERHEAD 1024

#define READS_IN_A_TURN 32
#define SKIPPED_AFTER_LONE_DATAGRAM 32

bool udp_start(struct socket *socket, int fd)
{
	static unsigned int serials;
	struct sockaddr_in6 name;

	UDP(socket)->serial = __atomic_add_fetch(&serials, 1, __ATOMIC_RELAXED);
	UDP(socket)->is_connected = !sys(SYS_getpeername, fd, &name, &(socklen_t){ sizeof(name) });
	/* With these, one peer's error fails the next send to another. */
	if (option_get(fd, SOL_IP, IP_RECVERR) > 0 || option_get(fd, SOL_IPV6, IPV6_RECVERR) > 0 ||
	    has_awkward_option(fd, SOL_UDP))
		return socket_refuse(fd, WHY_OPTION);
	return identity_note(socket, fd);
}

static bool address(const struct udp *udp, const struct msghdr *message, struct datagram_entry *to)
{
	uint32_t words[sizeof(to->name) / sizeof(uint32_t)] = { 0 };

	to->name_size = message->msg_name ? message->msg_namelen : 0;
	if (to->name_size > sizeof(words) || udp->is_connected != !message->msg_name ||
	    !memory_is_readable(message->msg_name, to->name_size))
		return false;
	if (to->name_size)
		memcpy(words, message->msg_name, to->name_size);
	memcpy(&to->name, words, sizeof(words));
	to->peer = (uint64_t)udp->serial << 32 | to->name_size;
	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++)
		to->peer = ((to->peer ^ to->peer >> 32) + words[i]) * HASH_FACTOR;
	return true;
}

/* A connected socket reports its peer's refusal to the next send, so one a turn is made at once. */
static bool may_queue(const struct udp *udp, uint64_t peer)
{
	return udp->is_read && LOAD(*reached_slot(peer)) == peer &&
	       (!udp->is_connected || udp->last_direct_turn == turn.number) &&
	       mode_is_on(MODE_UDP) && turn_may_queue();
}

static const char *why_unqueued(const struct udp *udp, uint64_t peer)
{
	if (!udp->is_read)
		return "it sends without reading, and so is no server";
	if (LOAD(*reached_slot(peer)) != peer)
		return "the first datagram to each peer is sent at once";
	if (udp->is_connected && turn.is_busy && udp->last_direct_turn != turn.number)
		return "a connected socket's first datagram in each turn is sent at once";
	return turn_reason();
}

static bool udp_send(struct socket *socket, struct transfer *transfer)
{
	struct udp *udp = UDP(socket);
	int cost = 2 * (int)(transfer->size % (LONGEST_DATAGRAM + 1)) + DATAGRAM_OVERHEAD;
	struct datagram_entry to;
	struct queue_view view;
	bool is_queued;

	if (transfer->size - 1 >= LONGEST_DATAGRAM || transfer->message.msg_controllen ||
	    (transfer->flags & ~(MSG_DONTWAIT | MSG_NOSIGNAL)) || transfer->is_from_file ||
	    !address(udp, &transfer->message, &to)) {
		counter_explain(COUNTER_DATAGRAMS_OUT,
				transfer->size > LONGEST_DATAGRAM
					? "its datagrams are too long to queue"
					: "it passes arguments that the mode does not serve");
		socket->credit = 0;
		turn_flush();
		return false;
	}
	is_queued = may_queue(udp, to.peer) && turn_reserve_output(socket, transfer, cost, &view);
	socket->credit = socket->credit > cost ? socket->credit - cost : 0;
	if (is_queued) {
		view_entry(&view)->datagram = to;
		socket->epoch = view_epoch(&view);
		transfer->result = (long)transfer->size;
		if (turn_commit(&view, udp_deliver, transfer->fd, transfer->size)) {
			counter_add(COUNTER_DATAGRAMS_OUT, 1);
			return true;
		}
	}
	counter_explain(COUNTER_DATAGRAMS_OUT, why_unqueued(udp, to.peer));
	turn_flush();
	transfer->result = transfer_send(transfer, MSG_DONTWAIT);
	STORE(*reached_slot(to.peer), transfer->result < 0 ? 0 : to.peer);
	udp->last_direct_turn = turn.number;
	return transfer->result != -EAGAIN && transfer->result != -ENOTSOCK;
}

/* We learn that replies can wait by finding that reads need not. */
static bool udp_receive(struct socket *socket, struct transfer *transfer)
{
	struct udp *udp = UDP(socket);

	udp->is_read = true;
	if ((udp->reads_to_skip && udp->reads_to_skip--) || transfer->size == UNKNOWN_SIZE ||
	    (transfer->flags & ~(MSG_DONTWAIT | MSG_TRUNC)) || !mode_is_on(MODE_UDP)) {
		turn_flush();
		return false;
	}
	transfer->result = transfer_receive(transfer, MSG_DONTWAIT);
	if (transfer->result != -EAGAIN && transfer->result != -ENOTSOCK) {
		if (++udp->streak == BUSY_TURN) {
			turn_begin(BUSY_TURN);
		} else if (udp->streak % READS_IN_A_TURN == 1 && udp->streak > 1) {
			turn_flush();
			turn_begin(READS_IN_A_TURN);
		}
		return true;
	}
	if (udp->streak < BUSY_TURN)
		udp->reads_to_skip = SKIPPED_AFTER_LONE_DATAGRAM;
	udp->streak = 0;
	/* The read may block, and what is queued may be the very datagram that it is for. */
	turn_flush();
	return false;
}

const struct socket_type udp_type = { udp_send, udp_receive, NULL };
