/* SPDX-License-Identifier: MIT */
/* A program's own io_uring, by inline syscalls, as liburing makes them. */
#ifndef BYSYSCALL_TEST_RING_H
#define BYSYSCALL_TEST_RING_H

#include <linux/io_uring.h>
#include <stddef.h>
#include <sys/mman.h>

#include "sys.h"

#define RING_ENTRIES 4

struct ring {
	long fd;
	struct io_uring_params layout;
	char *queues;
	struct io_uring_sqe *entries;
};

#define RING_WORD(ring, offset) ((unsigned int *)((ring)->queues + (ring)->layout.offset))

static inline void *ring_map(const struct ring *ring, size_t size, long offset)
{
	return (void *)sys(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd,
			   offset);
}

static inline void ring_open(struct ring *ring, unsigned int flags)
{
	ring->layout = (struct io_uring_params){ .flags = flags };
	ring->fd = sys(SYS_io_uring_setup, RING_ENTRIES, &ring->layout);
	ring->queues = ring_map(ring, ring->layout.sq_off.array + RING_ENTRIES * sizeof(int), 0);
	ring->entries = ring_map(ring, RING_ENTRIES * sizeof(*ring->entries), IORING_OFF_SQES);
}

static inline void ring_push(struct ring *ring, struct io_uring_sqe request)
{
	const unsigned int index = *RING_WORD(ring, sq_off.tail) % RING_ENTRIES;

	ring->entries[index] = request;
	RING_WORD(ring, sq_off.array)[index] = index;
	__atomic_add_fetch(RING_WORD(ring, sq_off.tail), 1, __ATOMIC_RELEASE);
}

/* Returns the next result. It makes no syscall once that has come, and waits in none. */
static inline int ring_finish(struct ring *ring)
{
	const struct io_uring_cqe *results = (void *)RING_WORD(ring, cq_off.cqes);
	const unsigned int head = *RING_WORD(ring, cq_off.head);

	sys(SYS_io_uring_enter, ring->fd, RING_ENTRIES, 0, IORING_ENTER_SQ_WAKEUP);
	while (__atomic_load_n(RING_WORD(ring, cq_off.tail), __ATOMIC_ACQUIRE) == head)
		continue;
	*RING_WORD(ring, cq_off.head) = head + 1;
	return results[head % (2 * RING_ENTRIES)].res;
}

#endif
