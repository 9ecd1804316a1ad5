// SPDX-License-Identifier: MIT
/* udp: when datagrams are read ahead, and how the replies to them are queued and sent. */
#include <netinet/udp.h>
#include <poll.h>
#include <string.h>

#include "inbox.h"

/* After finding one datagram alone, we leave this many to the kernel. */
#define LULL 32

/* Any path takes this much in one piece, so that its size is never a late error. */
#define LONGEST_QUEUED_DATAGRAM 1232
#define MOST_SEGMENTS 48

/* Only under the lock does the answer last. */
static bool may_read_ahead(const struct socket *socket, int fd)
{
	return socket->standing == STANDING_DATAGRAM &&
	       __atomic_load_n(&socket->is_unshared, __ATOMIC_SEQ_CST) &&
	       !inbox_holds_something(registrations[fd].inbox) && are_waits_seen(fd) &&
	       !LOAD(has_stopped);
}

/* Returns how many came, or the error. */
static long read_ahead(struct socket *socket, struct loop *loop, int fd)
{
	struct inbox *inbox = registrations[fd].inbox ?: inbox_open(fd, false);
	struct interest *interest = &registrations[fd].first;
	bool was_busy = socket->streak >= BUSY_TURN, locked;
	uint64_t mask;
	long count;

	loop_settle(loop);
	if (!inbox)
		return 0;
	mask = block_signals();
	locked = loop_lock(loop);
	count = locked && may_read_ahead(socket, fd) ? inbox_refill(inbox) : 0;
	loop_unlock(loop, locked);
	restore_signals(mask);
	socket->streak = count > 0 ? count : 0;
	if (!was_busy && (count == 1 || (count < 0 && !socket->is_nonblocking)))
		socket->lull = LULL;
	if (count > 0) {
		/* We may have taken the datagram that was to be an edge. */
		interest->is_armed |=
			(interest->event.events & (EPOLLET | EPOLLONESHOT)) == EPOLLET;
		loop_begin_turn((int)count, true);
	}
	return count;
}

/* Without reading ahead, we learn that replies can wait by finding that this read need not. */
static long read_one(struct socket *socket, struct loop *loop, int fd, struct msghdr *message,
		     int flags)
{
	long size =
		sys(SYS_recvmsg, fd, message, flags | (socket->is_nonblocking ? 0 : MSG_DONTWAIT));

	if (size >= 0 && ++socket->streak % DATAGRAMS_AT_ONCE != BUSY_TURN) {
		/* They count towards a watchdog, as they would if read ahead. */
		loop->burst_events += socket->streak > BUSY_TURN && !LOAD(shared->has_watchdog);
		return size;
	}
	if (size >= 0) {
		loop_settle(loop);
		loop_begin_turn(BUSY_TURN, true);
		return size;
	}
	if (!socket->is_nonblocking && socket->streak < BUSY_TURN) {
		socket->lull = LULL;
		loop->is_busy = false;
	}
	socket->streak = 0;
	return size;
}

bool datagram_receive(struct socket *socket, int fd, struct msghdr *message, int flags,
		      ssize_t *result)
{
	struct loop *loop = loop_own();
	bool is_simple = !socket->lull && !(flags & ~(MSG_DONTWAIT | MSG_TRUNC)) &&
			 message_size(message) != SIZE_MAX && !LOAD(socket->error);
	bool may_wait = !socket->is_nonblocking && !(flags & MSG_DONTWAIT), was_dirty = false;
	long got = -EAGAIN;

	socket->is_read = true;
	socket->lull -= !!socket->lull;
	if (is_simple && may_read_ahead(socket, fd)) {
		got = read_ahead(socket, loop, fd);
		if (got >= 0)
			return inbox_take(fd, message, flags, result);
	} else if (is_simple && socket->is_udp && socket->has_sent && !LOAD(has_stopped)) {
		/* Not afterwards: the watchdog may flush just after the read has found nothing. */
		was_dirty = __atomic_load_n(&loop->is_dirty, __ATOMIC_ACQUIRE);
		got = read_one(socket, loop, fd, message, flags);
	} else {
		is_simple = false;
	}
	/* What is queued may be the very datagram that this read is for. */
	if (!is_simple || (got == -EAGAIN && (may_wait || was_dirty))) {
		loop_settle(loop);
		return false;
	}
	*result = with_errno(got);
	return true;
}

bool datagram_send(struct socket *socket, int fd, const struct msghdr *message, int flags,
		   ssize_t *result)
{
	struct loop *loop = socket->loop;
	size_t size = message_size(message);
	bool locked = loop_lock(loop);
	bool is_queued = locked && loop->is_busy && socket->is_udp && socket->is_read &&
			 socket->has_sent && size - 1 < LONGEST_QUEUED_DATAGRAM &&
			 !(flags & ~(MSG_DONTWAIT | MSG_NOSIGNAL)) && !message->msg_controllen &&
			 message->msg_namelen <= sizeof(struct sockaddr_in6) &&
			 socket->standing == STANDING_DATAGRAM && loop_may_hold(loop);

	if (is_queued) {
		gather(queue_reserve(loop, fd, size, true), message);
		queue_commit(loop, fd, size, message);
		tally(TALLY_DATAGRAMS_OUT, 1);
		*result = (ssize_t)size;
	} else if (LOAD(loop->is_dirty)) {
		queue_flush(loop, !locked);
	}
	/* The first goes to the kernel, which binds the socket. MSG_MORE would join the next to it.
	 */
	socket->has_sent = !(flags & MSG_MORE);
	loop_unlock(loop, locked);
	return is_queued;
}

static bool is_unsent(const struct entry *entry, int fd)
{
	return entry->is_datagram && entry->done < entry->size && entry->fd == fd;
}

/* How many entries from @first the kernel would cut from one long datagram. */
static unsigned int count_segments(const struct entry *first, const struct entry *end)
{
	const struct socket *socket = &shared->sockets[first->fd];
	unsigned int count = 1;

	while (!socket->has_no_segmentation && first + count < end && count < MOST_SEGMENTS &&
	       is_unsent(&first[count], first->fd) && first[count - 1].size == first->size &&
	       first[count].size <= first->size && first[count].name_size == first->name_size &&
	       !memcmp(&first[count].name, &first->name, first->name_size))
		count++;
	return count;
}

struct outbox {
	struct mmsghdr messages[DATAGRAMS_AT_ONCE];
	struct iovec parts[DATAGRAMS_AT_ONCE];
	char controls[DATAGRAMS_AT_ONCE][CMSG_SPACE(sizeof(uint16_t))] __attribute__((aligned(8)));
	unsigned int segments[DATAGRAMS_AT_ONCE], count;
};

static void add_message(struct outbox *outbox, struct loop *loop, struct entry *first,
			unsigned int segments)
{
	unsigned int i = outbox->count++;
	const struct entry *last = &first[segments - 1];
	struct msghdr *message = &outbox->messages[i].msg_hdr;

	outbox->segments[i] = segments;
	outbox->parts[i] = (struct iovec){ loop->bytes + first->start,
					   last->start + last->size - first->start };
	*message = (struct msghdr){ .msg_name = first->name_size ? &first->name : NULL,
				    .msg_namelen = first->name_size,
				    .msg_iov = &outbox->parts[i],
				    .msg_iovlen = 1 };
	if (segments > 1) {
		struct cmsghdr *control = message->msg_control = outbox->controls[i];

		message->msg_controllen = sizeof(outbox->controls[i]);
		*control = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(uint16_t)),
					     .cmsg_level = SOL_UDP,
					     .cmsg_type = UDP_SEGMENT };
		memcpy(CMSG_DATA(control), &(uint16_t){ first->size }, sizeof(uint16_t));
	}
}

/* Sends some entries from @first, or learns why it cannot. */
static void send_some(struct loop *loop, struct entry *first)
{
	struct entry *end = loop->entries + loop->entry_count, *entry = first;
	struct socket *socket = &shared->sockets[first->fd];
	struct pollfd writable = { .fd = first->fd, .events = POLLOUT };
	struct outbox outbox;
	long sent;

	for (outbox.count = 0;
	     entry < end && outbox.count < DATAGRAMS_AT_ONCE && is_unsent(entry, first->fd);
	     entry += outbox.segments[outbox.count - 1])
		add_message(&outbox, loop, entry, count_segments(entry, end));
	sent = sys(SYS_sendmmsg, first->fd, outbox.messages, outbox.count,
		   MSG_DONTWAIT | MSG_NOSIGNAL);

	/* The buffer empties as fast as the link takes it, whatever the peer does. */
	if (sent == -EAGAIN && sys(SYS_ppoll, &writable, 1, &(struct timespec){ .tv_sec = 1 }) > 0)
		return;
	if ((sent == -EINVAL || sent == -EIO || sent == -EMSGSIZE) &&
	    count_segments(first, end) > 1) {
		socket->has_no_segmentation = true;
	} else if (sent <= 0) {
		/* One peer's trouble must not look like the socket's, as a failed read would. */
		socket->error_is_for_sender = first->name_size;
		socket->error = (int)-sent;
		first->done = first->size;
	}
	entry = first;
	for (long i = 0; i < sent; i++)
		for (unsigned int j = 0; j < outbox.segments[i]; j++, entry++)
			entry->done = entry->size;
}

void datagrams_flush(struct loop *loop)
{
	for (struct entry *entry = loop->entries; entry < loop->entries + loop->entry_count;
	     entry++)
		while (is_unsent(entry, entry->fd))
			send_some(loop, entry);
}
