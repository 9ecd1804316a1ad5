// SPDX-License-Identifier: MIT
/* Sending queued datagrams. None of it blocks. */
#include <netinet/udp.h>

#include "udp.h"

#define MESSAGES_AT_ONCE 32
#define MOST_SEGMENTS 64
#define LONGEST_MESSAGE 65000
#define REACHED_BITS 12
#define SEGMENT_CONTROL_SIZE CMSG_SPACE(sizeof(uint16_t))

struct outbox {
	int fd;
	bool may_race;
	unsigned int count, segments[MESSAGES_AT_ONCE];
	struct mmsghdr messages[MESSAGES_AT_ONCE];
	struct iovec parts[MESSAGES_AT_ONCE];
	char controls[MESSAGES_AT_ONCE][GUARD_SIZE + SEGMENT_CONTROL_SIZE]
		__attribute__((aligned(8)));
};

uint64_t *reached_slot(uint64_t peer)
{
	static uint64_t reached[1 << REACHED_BITS];

	return &reached[peer >> (64 - REACHED_BITS)];
}

/* How many entries from @first the kernel would cut from one long datagram. */
static unsigned int count_segments(const struct entry *first, const struct entry *end)
{
	unsigned int count = 1;

	while (first + count < end && count < MOST_SEGMENTS &&
	       (count + 1) * first->size <= LONGEST_MESSAGE && first[count].fd == first->fd &&
	       first[count - 1].size == first->size && first[count].size <= first->size &&
	       !__builtin_memcmp(&first[count].datagram, &first->datagram, sizeof(first->datagram)))
		count++;
	return count;
}

/* Returns the entry after those that it has added. */
static const struct entry *add_message(struct outbox *outbox, char *bytes,
				       const struct entry *first, unsigned int segments)
{
	const struct datagram_entry *to = &first->datagram;
	const struct entry *last = &first[segments - 1];
	unsigned int i = outbox->count++;
	const void *guard = NULL;
	const size_t guard_size = outbox->may_race ? identity_control(outbox->fd, &guard) : 0;
	struct cmsghdr *control = (struct cmsghdr *)(outbox->controls[i] + guard_size);

	if (guard_size)
		__builtin_memcpy(outbox->controls[i], guard, GUARD_SIZE);
	*control = (struct cmsghdr){ CMSG_LEN(sizeof(uint16_t)), SOL_UDP, UDP_SEGMENT };
	__builtin_memcpy(CMSG_DATA(control), &(uint16_t){ first->size }, sizeof(uint16_t));
	outbox->segments[i] = segments;
	outbox->parts[i] =
		(struct iovec){ bytes + first->start, last->start + last->size - first->start };
	outbox->messages[i].msg_hdr = (struct msghdr){
		.msg_name = to->name_size ? (void *)&to->name : NULL,
		.msg_namelen = to->name_size,
		.msg_iov = &outbox->parts[i],
		.msg_iovlen = 1,
		.msg_control = outbox->controls[i],
		.msg_controllen = guard_size + (segments > 1 ? SEGMENT_CONTROL_SIZE : 0),
	};
	return last + 1;
}

static long send_outbox(const struct outbox *outbox)
{
	return sys(SYS_sendmmsg, outbox->fd, outbox->messages, outbox->count,
		   MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Returns how many entries it is done with. */
static unsigned int send_some(char *bytes, bool may_race, const struct entry *first,
			      const struct entry *end)
{
	struct udp *udp = UDP(socket_at(first->fd));
	const struct entry *entry = first;
	struct outbox outbox;
	unsigned int done = 0;
	long sent;

	outbox.fd = first->fd;
	outbox.may_race = may_race;
	outbox.count = 0;
	do
		entry = add_message(&outbox, bytes, entry,
				    LOAD(udp->cannot_segment) ? 1 : count_segments(entry, end));
	while (entry < end && outbox.count < MESSAGES_AT_ONCE && entry->fd == first->fd);
	sent = send_outbox(&outbox);
	/* Another error may be an earlier datagram's. Sent again, this one provokes it anew. */
	if (sent < 0)
		sent = send_outbox(&outbox);
	if (sent < 0 && sent != -EAGAIN && outbox.segments[0] > 1) {
		STORE(udp->cannot_segment, true);
	} else if (sent < 0) {
		STORE(*reached_slot(first->datagram.peer), 0);
		done = 1;
	}
	while (sent-- > 0)
		done += outbox.segments[sent];
	return done;
}

void udp_deliver(struct queue *queue, struct ring *ring, const struct entry *entry,
		 const struct entry *end)
{
	/* Only the loop's own thread is given its ring. */
	const bool may_race = !ring || identity_may_race();

	while (entry < end)
		entry += entry->fd < 0 ? 1 : send_some(queue->bytes, may_race, entry, end);
}
