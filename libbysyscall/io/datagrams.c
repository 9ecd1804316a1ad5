// SPDX-License-Identifier: MIT
/* udp: datagrams are read ahead into an inbox, and replies to them are queued. */
#include <netinet/udp.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>

#include "sockets.h"

#define INBOX_LENGTH 32
/* With a link's headers. An odd number of cache lines, so that the buffers do not collide there. */
#define LARGEST_DATAGRAM (69632 + 192)
#define CONTROL_SIZE 512

/* After finding one datagram alone, we leave this many to the kernel. */
#define LULL 32

/* Any path takes this much in one piece, so that its size is never a late error. */
#define LONGEST_QUEUED_DATAGRAM 1232
#define MOST_SEGMENTS 48

struct inbox {
	int fd; /* or -1 while it is free */
	unsigned int next, count, lull;
	bool has_no_segmentation;
	struct mmsghdr messages[INBOX_LENGTH];
	struct iovec parts[INBOX_LENGTH];
	struct sockaddr_storage names[INBOX_LENGTH];
	char controls[INBOX_LENGTH][CONTROL_SIZE] __attribute__((aligned(8)));
	char bytes[INBOX_LENGTH][LARGEST_DATAGRAM];
};

/* They are reused and never unmapped, since any thread that waits may look at them. */
static struct inbox *open_inbox(int fd)
{
	for (int i = 0; i < MOST_INBOXES; i++) {
		struct inbox *inbox = LOAD(shared->inboxes[i]), *none = NULL;
		int unused = -1;
		long address;

		if (inbox && __atomic_compare_exchange_n(&inbox->fd, &unused, fd, false,
							 __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
			return inbox;
		if (inbox)
			continue;
		address = sys(SYS_mmap, NULL, sizeof(*inbox), PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
		if (sys_failed(address))
			break;
		sys(SYS_madvise, address, sizeof(*inbox), MADV_DONTFORK);
		inbox = (struct inbox *)address;
		inbox->fd = fd;
		if (__atomic_compare_exchange_n(&shared->inboxes[i], &none, inbox, false,
						__ATOMIC_RELEASE, __ATOMIC_RELAXED))
			return inbox;
		sys(SYS_munmap, inbox, sizeof(*inbox));
	}
	return NULL;
}

static bool holds_something(const struct inbox *inbox)
{
	return inbox && LOAD(inbox->next) < LOAD(inbox->count);
}

int inbox_waiting(int index)
{
	const struct inbox *inbox = LOAD(shared->inboxes[index]);

	return holds_something(inbox) ? LOAD(inbox->fd) : -1;
}

bool inbox_next_size(int fd, int *size)
{
	const struct inbox *inbox =
		(unsigned int)fd < MOST_SOCKETS ? shared->sockets[fd].inbox : NULL;

	if (!size || !holds_something(inbox))
		return false;
	*size = (int)inbox->messages[inbox->next % INBOX_LENGTH].msg_len;
	return true;
}

void inbox_bequeath(int fd, int heir)
{
	if ((unsigned int)fd < MOST_SOCKETS && (unsigned int)heir < MOST_SOCKETS &&
	    holds_something(shared->sockets[fd].inbox)) {
		socket_escaping(heir);
		shared->sockets[heir].inbox = shared->sockets[fd].inbox;
		shared->sockets[heir].loop = shared->sockets[fd].loop;
	}
}

void inbox_closing(int fd)
{
	struct inbox *inbox = shared->sockets[fd].inbox;
	int heir = -1;

	if (!inbox)
		return;
	shared->sockets[fd].inbox = NULL;
	for (unsigned int other = 0; other < sockets_limit(); other++)
		if (shared->sockets[other].inbox == inbox)
			heir = (int)other;
	if (heir < 0)
		inbox->count = inbox->next = inbox->lull = 0;
	__atomic_store_n(&inbox->fd, heir, __ATOMIC_RELEASE);
}

/* As the kernel does, it cuts the last one short if it must. */
static void copy_control(struct msghdr *to, struct msghdr *from)
{
	size_t room = to->msg_control ? to->msg_controllen : 0, used = 0;

	for (struct cmsghdr *item = CMSG_FIRSTHDR(from); item; item = CMSG_NXTHDR(from, item)) {
		size_t length = item->cmsg_len < room - used ? item->cmsg_len : room - used;

		if (length < item->cmsg_len)
			to->msg_flags |= MSG_CTRUNC;
		if (length < sizeof(*item))
			break;
		((struct cmsghdr *)memcpy((char *)to->msg_control + used, item, length))->cmsg_len =
			length;
		used += CMSG_ALIGN(length) < room - used ? CMSG_ALIGN(length) : room - used;
	}
	to->msg_controllen = used;
}

static ssize_t deliver(struct inbox *inbox, struct msghdr *message, int flags)
{
	struct mmsghdr *next = &inbox->messages[inbox->next];
	size_t size = next->msg_len < LARGEST_DATAGRAM ? next->msg_len : LARGEST_DATAGRAM;
	size_t copied = scatter(message, inbox->bytes[inbox->next], size);
	socklen_t name_size = next->msg_hdr.msg_namelen;

	if (message->msg_name) {
		memcpy(message->msg_name, next->msg_hdr.msg_name,
		       name_size < message->msg_namelen ? name_size : message->msg_namelen);
		message->msg_namelen = name_size;
	}
	message->msg_flags = next->msg_hdr.msg_flags | (copied < size ? MSG_TRUNC : 0);
	copy_control(message, &next->msg_hdr);
	if (!(flags & MSG_PEEK))
		STORE(inbox->next, inbox->next + 1);
	return (ssize_t)(flags & MSG_TRUNC ? next->msg_len : copied);
}

/* Whatever has become of the socket, what was read ahead comes first. */
bool inbox_take(int fd, struct msghdr *message, int flags, ssize_t *result)
{
	struct socket *socket = (unsigned int)fd < MOST_SOCKETS ? &shared->sockets[fd] : NULL;
	bool locked, is_taken;

	if (!socket || !holds_something(socket->inbox) || (flags & (MSG_ERRQUEUE | MSG_OOB)) ||
	    message_size(message) == SIZE_MAX)
		return false;
	locked = loop_lock(socket->loop);
	is_taken = holds_something(socket->inbox);
	if (is_taken) {
		*result = deliver(socket->inbox, message, flags);
		tally(TALLY_DATAGRAMS_IN, 1);
	}
	loop_unlock(socket->loop, locked);
	return is_taken;
}

static long refill(struct inbox *inbox, int fd)
{
	bool was_busy = inbox->count >= BUSY_TURN;
	long count;

	for (int i = 0; i < INBOX_LENGTH; i++) {
		inbox->parts[i] = (struct iovec){ inbox->bytes[i], LARGEST_DATAGRAM };
		inbox->messages[i].msg_hdr =
			(struct msghdr){ .msg_name = &inbox->names[i],
					 .msg_namelen = sizeof(inbox->names[i]),
					 .msg_iov = &inbox->parts[i],
					 .msg_iovlen = 1,
					 .msg_control = inbox->controls[i],
					 .msg_controllen = CONTROL_SIZE };
	}
	count = sys(SYS_recvmmsg, fd, inbox->messages, INBOX_LENGTH, MSG_DONTWAIT | MSG_TRUNC,
		    NULL);
	STORE(inbox->count, 0);
	STORE(inbox->next, 0);
	STORE(inbox->count, count > 0 ? count : 0);
	if (!was_busy && (count == 1 || (count <= 0 && !shared->sockets[fd].is_nonblocking)))
		inbox->lull = LULL;
	return count;
}

/* Only under the lock does the answer last. */
static bool may_refill(const struct socket *socket, int fd)
{
	return socket->standing == STANDING_DATAGRAM && !holds_something(socket->inbox) &&
	       are_waits_seen(fd) && !LOAD(has_stopped);
}

bool datagram_receive(struct socket *socket, int fd, struct msghdr *message, int flags,
		      ssize_t *result)
{
	struct registration *registration = &registrations[fd];
	struct loop *loop = socket->loop;
	bool locked;
	long count;

	loop_settle(loop);
	if ((flags & ~(MSG_DONTWAIT | MSG_TRUNC)) || !may_refill(socket, fd) ||
	    message_size(message) == SIZE_MAX || LOAD(socket->error) ||
	    !(socket->inbox = socket->inbox ?: open_inbox(fd)))
		return false;
	if (socket->inbox->lull) {
		socket->inbox->lull--;
		return false;
	}
	locked = loop_lock(loop);
	count = locked && may_refill(socket, fd) ? refill(socket->inbox, fd) : 0;
	loop_unlock(loop, locked);
	if (count > 0) {
		/* We may have taken the datagram that was to be an edge. */
		registration->is_armed |=
			(registration->event.events & (EPOLLET | EPOLLONESHOT)) == EPOLLET;
		loop_begin_turn((int)count, true);
		return inbox_take(fd, message, flags, result);
	}
	if (!count || (count == -EAGAIN && !socket->is_nonblocking && !(flags & MSG_DONTWAIT)))
		return false;
	*result = with_errno(count);
	return true;
}

bool datagram_send(struct socket *socket, int fd, const struct msghdr *message, int flags,
		   ssize_t *result)
{
	struct loop *loop = socket->loop;
	size_t size = message_size(message);
	bool locked = loop_lock(loop);
	bool is_queued = locked && loop->is_busy && socket->is_udp && socket->inbox &&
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
	const struct inbox *inbox = shared->sockets[first->fd].inbox;
	unsigned int count = 1;

	while (inbox && !inbox->has_no_segmentation && first + count < end &&
	       count < MOST_SEGMENTS && is_unsent(&first[count], first->fd) &&
	       first[count - 1].size == first->size && first[count].size <= first->size &&
	       first[count].name_size == first->name_size &&
	       !memcmp(&first[count].name, &first->name, first->name_size))
		count++;
	return count;
}

struct outbox {
	struct mmsghdr messages[INBOX_LENGTH];
	struct iovec parts[INBOX_LENGTH];
	char controls[INBOX_LENGTH][CMSG_SPACE(sizeof(uint16_t))] __attribute__((aligned(8)));
	unsigned int segments[INBOX_LENGTH], count;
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
	     entry < end && outbox.count < INBOX_LENGTH && is_unsent(entry, first->fd);
	     entry += outbox.segments[outbox.count - 1])
		add_message(&outbox, loop, entry, count_segments(entry, end));
	sent = sys(SYS_sendmmsg, first->fd, outbox.messages, outbox.count,
		   MSG_DONTWAIT | MSG_NOSIGNAL);

	/* The buffer empties as fast as the link takes it, whatever the peer does. */
	if (sent == -EAGAIN && sys(SYS_ppoll, &writable, 1, &(struct timespec){ .tv_sec = 1 }) > 0)
		return;
	if ((sent == -EINVAL || sent == -EIO || sent == -EMSGSIZE) &&
	    count_segments(first, end) > 1) {
		socket->inbox->has_no_segmentation = true;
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
