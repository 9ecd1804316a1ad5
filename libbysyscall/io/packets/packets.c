// SPDX-License-Identifier: MIT
/* Each loop has an inbox, which holds what was read ahead from one socket. */
#include "packets.h"

#include <fcntl.h>
#include <string.h>

#define PACKETS_AT_ONCE 32
#define LONGEST_PACKET (65536 + 1088)
#define READS_BEFORE_HOT WARM_UP(16)
#define MOST_SKIPPED 1024

/* An inbox's place counts the packets taken, those received, and above that the refills. */
#define TAKEN(place) ((place)&0xff)
#define RECEIVED(place) ((place) >> 8 & 0xff)
#define REFILL 0x10000

static struct inbox {
	uint64_t place;
	int fd, epoll; /* the latter plus one */
	struct epoll_event interest;
	long error; /* of the last refill */
	struct mmsghdr messages[PACKETS_AT_ONCE];
	struct iovec parts[PACKETS_AT_ONCE];
	struct sockaddr_storage names[PACKETS_AT_ONCE];
	char bytes[PACKETS_AT_ONCE][LONGEST_PACKET];
} * inboxes[MOST_LOOPS];

struct reader {
	uint16_t reads_to_skip, backoff;
	bool is_examined;
};

#define READER(socket) MODE_STATE(socket, struct reader)

#define FOR_EACH_INBOX(each)                        \
	for (int i = 0; i < LOAD(inbox_limit); i++) \
		for (struct inbox * (each) = LOAD(inboxes[i]); (each); (each) = NULL)

/* Returns its place, or zero if it is empty. */
static uint64_t place_in(const struct inbox *inbox)
{
	uint64_t place = __atomic_load_n(&inbox->place, __ATOMIC_ACQUIRE);

	return TAKEN(place) < RECEIVED(place) ? place : 0;
}

static struct inbox *inbox_of(int fd, uint64_t *place)
{
	FOR_EACH_INBOX(inbox) {
		if ((*place = place_in(inbox)) && LOAD(inbox->fd) == fd)
			return inbox;
	}
	return NULL;
}

static size_t smaller(size_t a, size_t b)
{
	return a < b ? a : b;
}

static void copy_out(const struct inbox *inbox, unsigned int i, struct transfer *transfer)
{
	struct msghdr *message = &transfer->message;
	const struct mmsghdr *packet = &inbox->messages[i];
	size_t size = smaller(smaller(packet->msg_len, LONGEST_PACKET), transfer->size);
	size_t name_size = smaller(packet->msg_hdr.msg_namelen, sizeof(inbox->names[i]));
	size_t name_room = message->msg_name ? smaller(name_size, message->msg_namelen) : 0;

	transfer->result = (long)(transfer->flags & MSG_TRUNC ? packet->msg_len : size);
	if (!transfer_scatter(transfer, inbox->bytes[i], size) ||
	    !memory_is_writable(message->msg_name, name_room))
		transfer->result = -EFAULT;
	else if (name_room)
		memcpy(message->msg_name, &inbox->names[i], name_room);
	message->msg_namelen = name_size;
	message->msg_controllen = 0;
	message->msg_flags = packet->msg_hdr.msg_flags | (size < packet->msg_len ? MSG_TRUNC : 0);
}

bool packets_take(struct transfer *transfer)
{
	socklen_t name_room = transfer->message.msg_namelen;
	struct inbox *inbox;
	uint64_t place;

	while ((inbox = inbox_of(transfer->fd, &place))) {
		transfer_measure(transfer);
		if (transfer->size == UNKNOWN_SIZE || (transfer->flags & (MSG_OOB | MSG_ERRQUEUE)))
			return false;
		transfer->message.msg_namelen = name_room;
		copy_out(inbox, TAKEN(place), transfer);
		if (__atomic_compare_exchange_n(&inbox->place, &place,
						place + !(transfer->flags & MSG_PEEK), false,
						__ATOMIC_ACQ_REL, __ATOMIC_RELAXED)) {
			counter_add(COUNTER_DATAGRAMS_IN, TAKEN(place) > 0);
			return true;
		}
	}
	return false;
}

/* Under the queue's lock, so that whoever releases the socket finds the packets in the inbox. */
static void refill(int fd)
{
	struct inbox *inbox = inboxes[own_loop - loops];
	uint64_t place = (inbox->place | (REFILL - 1)) + 1;
	long count;

	inbox->error = 0;
	if (!socket_is_ours(socket_at(fd)))
		return;
	__atomic_store_n(&inbox->place, place, __ATOMIC_SEQ_CST);
	for (int i = 0; i < PACKETS_AT_ONCE; i++) {
		inbox->parts[i] = (struct iovec){ inbox->bytes[i], LONGEST_PACKET };
		inbox->messages[i].msg_hdr =
			(struct msghdr){ &inbox->names[i], sizeof(inbox->names[i]),
					 .msg_iov = &inbox->parts[i], .msg_iovlen = 1 };
	}
	count = sys(SYS_recvmmsg, fd, inbox->messages, PACKETS_AT_ONCE, MSG_DONTWAIT | MSG_TRUNC);
	inbox->error = count < 0 && count != -EAGAIN && count != -ENOTSOCK ? count : 0;
	inbox->epoll = 0;
	STORE(inbox->fd, fd);
	__atomic_store_n(&inbox->place, place | (count > 0 ? count << 8 : 0), __ATOMIC_RELEASE);
}

/* Whether it blocks, and its packets come with no timestamp or other ancillary data. */
static long examine(int fd)
{
	struct msghdr nothing = { .msg_name = NULL };
	long result = sys(SYS_recvmsg, fd, &nothing, MSG_DONTWAIT | MSG_PEEK);

	if (result < 0)
		return result;
	if (sys(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK)
		socket_leave(fd, WHY_NOT_BLOCKING);
	else if ((nothing.msg_flags & MSG_CTRUNC) || has_awkward_option(fd, SOL_SOCKET))
		socket_leave(fd, WHY_OPTION);
	else if (!modes_check_seccomp())
		socket_leave(fd, WHY_MODE_KNOWS);
	else
		signals_survey();
	return result;
}

static bool packets_receive(struct socket *socket, struct transfer *transfer)
{
	struct reader *reader = READER(socket);
	struct inbox *inbox;
	uint64_t place;

	if (packets_take(transfer))
		return true;
	counter_explain(COUNTER_DATAGRAMS_IN, "too few packets were waiting" MORE_LOAD);
	turn_flush();
	if ((reader->reads_to_skip && reader->reads_to_skip--) || (transfer->flags & ~MSG_TRUNC) ||
	    transfer->size - 1 >= LONGEST_PACKET || !mode_is_on(MODE_PACKETS))
		return false;
	transfer->result = reader->is_examined ? 0 : examine(transfer->fd);
	reader->is_examined = transfer->result >= 0;
	inbox = reader->is_examined && socket_is_ours(socket)
			? memory_reserve(&inboxes[own_loop - loops], sizeof(*inbox))
			: NULL;
	if (inbox && !place_in(inbox)) {
		raise_limit(&inbox_limit, (int)(own_loop - loops) + 1);
		queue_flush_then(own_loop, refill, transfer->fd);
		transfer->result = inbox->error;
	}
	/* A refill takes three syscalls. After each that saved no more, we wait for longer. */
	if (inbox_of(transfer->fd, &place) && RECEIVED(place) >= BUSY_TURN)
		reader->backoff = 0;
	else
		reader->backoff = smaller(2 * reader->backoff + 1, MOST_SKIPPED);
	reader->reads_to_skip = reader->backoff / 2;
	return (transfer->result < 0 && transfer->result != -EAGAIN &&
		transfer->result != -ENOTSOCK) ||
	       packets_take(transfer);
}

bool has_raw_sockets;

const struct socket_type packets_type = { NULL, packets_receive, NULL };

bool packets_start(struct socket *socket, int fd)
{
	(void)fd;
	READER(socket)->reads_to_skip = READS_BEFORE_HOT;
	return true;
}

int packets_next_size(int fd)
{
	uint64_t place;
	const struct inbox *inbox = inbox_of(fd, &place);

	return inbox ? (int)inbox->messages[TAKEN(place)].msg_len : -1;
}

bool packets_are_held(int fd)
{
	FOR_EACH_INBOX(inbox) {
		if (place_in(inbox) &&
		    (fd == ANY_DESCRIPTOR || fd == inbox->fd || fd + 1 == LOAD(inbox->epoll)))
			return true;
	}
	return false;
}

void packets_closing(int fd)
{
	FOR_EACH_INBOX(inbox) {
		uint64_t place;

		while ((place = place_in(inbox)) && LOAD(inbox->fd) == fd)
			__atomic_compare_exchange_n(&inbox->place, &place, place | 0xff, false,
						    __ATOMIC_RELAXED, __ATOMIC_RELAXED);
		if (LOAD(inbox->epoll) == fd + 1)
			STORE(inbox->epoll, 0);
	}
}

void packets_registered(int fd, int epoll, const struct epoll_event *event)
{
	struct inbox *inbox = inbox_of(fd, &(uint64_t){ 0 });

	if (!inbox)
		return;
	if (event)
		inbox->interest = *event;
	__atomic_store_n(&inbox->epoll, event && (event->events & EPOLLIN) ? epoll + 1 : 0,
			 __ATOMIC_RELEASE);
}

int packets_add_events(int epoll, struct epoll_event *events, int count, int room)
{
	FOR_EACH_INBOX(inbox) {
		int at = 0;

		if (!place_in(inbox) ||
		    __atomic_load_n(&inbox->epoll, __ATOMIC_ACQUIRE) != epoll + 1)
			continue;
		while (at < count && events[at].data.u64 != inbox->interest.data.u64)
			at++;
		if (at == room)
			continue;
		if (at == count)
			events[count++] = (struct epoll_event){ 0, inbox->interest.data };
		events[at].events |= EPOLLIN;
		if (inbox->interest.events & (EPOLLET | EPOLLONESHOT))
			STORE(inbox->epoll, 0);
		/* The kernel does not know that its one shot has been fired. */
		if (inbox->interest.events & EPOLLONESHOT)
			sys(SYS_epoll_ctl, epoll, EPOLL_CTL_MOD, inbox->fd,
			    (&(struct epoll_event){ EPOLLONESHOT, inbox->interest.data }));
	}
	return count;
}
