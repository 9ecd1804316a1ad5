/* SPDX-License-Identifier: MIT */
/* Datagrams that the kernel has given up, and that the program has yet to read. */
#ifndef BYSYSCALL_IO_INBOX_H
#define BYSYSCALL_IO_INBOX_H

#include "sockets.h"

#pragma GCC visibility push(hidden)

/* With a link's headers. An odd number of cache lines, so that the buffers do not collide there. */
#define LARGEST_DATAGRAM (69632 + 192)
#define CONTROL_SIZE 512

/* Raise it with any change to struct arrivals, which a bequest carries to other releases. */
#define ARRIVALS_FORMAT 1

/* Only recvmmsg() follows the pointers in here: in a bequest they are another process's. */
struct arrivals {
	uint64_t format, cookie; /* of a bequest, and of its socket */
	unsigned int next, count;
	struct mmsghdr messages[DATAGRAMS_AT_ONCE];
	struct iovec parts[DATAGRAMS_AT_ONCE];
	struct sockaddr_storage names[DATAGRAMS_AT_ONCE];
	char controls[DATAGRAMS_AT_ONCE][CONTROL_SIZE] __attribute__((aligned(8)));
	char bytes[DATAGRAMS_AT_ONCE][LARGEST_DATAGRAM];
};

struct inbox {
	int fd;		    /* plus one */
	int segment;	    /* plus one: the bequest that is attached in place of private memory */
	bool may_be_shared; /* from before it is attached until after it is replaced: forks come
			       between */
	/* Mapped over but never unmapped, since any thread that waits may look. */
	struct arrivals *arrivals;
};

static inline size_t stored_size(const struct arrivals *arrivals, unsigned int index)
{
	size_t size = arrivals->messages[index].msg_len;

	return size < LARGEST_DATAGRAM ? size : LARGEST_DATAGRAM;
}

/* inbox.c */
struct inbox *inbox_open(int fd, bool is_for_bequest);
bool inbox_holds_something(const struct inbox *inbox);
/* Returns what recvmmsg() does. It needs the lock, signals blocked, and an empty inbox. */
long inbox_refill(struct inbox *inbox);

/* bequests.c */
void bequest_spent(const struct inbox *inbox);

#pragma GCC visibility pop

#endif
