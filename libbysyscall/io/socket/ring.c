// SPDX-License-Identifier: MIT
/*
 * Just enough of io_uring to make many sends and receives at once. liburing would be a dependency
 * that no musl program could load.
 */
#include <linux/io_uring.h>
#include <sys/mman.h>

#include "socket.h"

#define GETSOCKOPT_COMMAND 2 /* from Linux 6.7 */

/* How many threads have begun to open a ring, and how many have finished. */
static unsigned int openings_begun, openings_finished;

/* So that the ring is no way round a seccomp filter for anything else. */
static const struct io_uring_restriction restrictions[] = {
	{ .opcode = IORING_RESTRICTION_SQE_OP, .sqe_op = IORING_OP_SEND },
	{ .opcode = IORING_RESTRICTION_SQE_OP, .sqe_op = IORING_OP_SENDMSG },
	{ .opcode = IORING_RESTRICTION_SQE_OP, .sqe_op = IORING_OP_URING_CMD },
	{ .opcode = IORING_RESTRICTION_SQE_OP, .sqe_op = IORING_OP_RECV },
	{ .opcode = IORING_RESTRICTION_REGISTER_OP, .register_op = IORING_REGISTER_RING_FDS },
};

static void *map(int fd, size_t size, off_t offset)
{
	long address = sys(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);

	if (sys_failed(address))
		return NULL;
	sys(SYS_madvise, address, size, MADV_DONTFORK);
	return (void *)address;
}

static bool attach(struct ring *ring, int fd, const struct io_uring_params *layout)
{
	struct io_uring_rsrc_update registration = { .offset = -1U, .data = fd };
	size_t size = layout->sq_off.array + layout->sq_entries * sizeof(unsigned int);
	char *memory = map(fd, size, IORING_OFF_SQ_RING);

	ring->memory = memory;
	ring->size = size;
	ring->submissions = map(fd, MOST_REQUESTS * sizeof(struct io_uring_sqe), IORING_OFF_SQES);
	if (!memory || !ring->submissions ||
	    sys(SYS_io_uring_register, fd, IORING_REGISTER_RESTRICTIONS, restrictions,
		sizeof(restrictions) / sizeof(*restrictions)) ||
	    sys(SYS_io_uring_register, fd, IORING_REGISTER_ENABLE_RINGS) ||
	    sys(SYS_io_uring_register, fd, IORING_REGISTER_RING_FDS, &registration, 1) != 1)
		return false;

	ring->index = (int)registration.offset;
	ring->submission_tail = (unsigned int *)(memory + layout->sq_off.tail);
	ring->completion_head = (unsigned int *)(memory + layout->cq_off.head);
	ring->completion_tail = (unsigned int *)(memory + layout->cq_off.tail);
	ring->completions = (struct io_uring_cqe *)(memory + layout->cq_off.cqes);
	for (unsigned int i = 0; i < MOST_REQUESTS; i++)
		((unsigned int *)(memory + layout->sq_off.array))[i] = i;
	return true;
}

/* Registered with the thread, so that it keeps no descriptor for the program to trip on. */
bool ring_open(struct ring *ring)
{
	struct io_uring_params layout = { .flags = IORING_SETUP_R_DISABLED |
						   IORING_SETUP_SUBMIT_ALL };
	struct deferral deferral;
	long fd;

	deferral_begin(&deferral);
	__atomic_add_fetch(&openings_begun, 1, __ATOMIC_SEQ_CST);
	fd = sys(SYS_io_uring_setup, MOST_REQUESTS, &layout);
	if (fd >= 0) {
		if (!attach(ring, (int)fd, &layout))
			ring_close(ring);
		sys(SYS_close, fd);
	}
	__atomic_add_fetch(&openings_finished, 1, __ATOMIC_SEQ_CST);
	deferral_end(&deferral);
	return ring->memory;
}

void ring_close(struct ring *ring)
{
	if (ring->memory)
		sys(SYS_munmap, ring->memory, ring->size);
	if (ring->submissions)
		sys(SYS_munmap, ring->submissions, MOST_REQUESTS * sizeof(struct io_uring_sqe));
	*ring = (struct ring){ .memory = NULL };
}

bool is_programs_ring(int fd)
{
	unsigned int finished = __atomic_load_n(&openings_finished, __ATOMIC_SEQ_CST);

	return !sys(SYS_io_uring_enter, fd) &&
	       __atomic_load_n(&openings_begun, __ATOMIC_SEQ_CST) == finished;
}

static struct msghdr *message_of(struct request *request)
{
	const void *control;
	const size_t size = identity_control(request->fd, &control);

	request->message = (struct msghdr){ .msg_iov = &request->part,
					    .msg_iovlen = 1,
					    .msg_control = (void *)control,
					    .msg_controllen = size };
	return &request->message;
}

long request_run(struct request *request)
{
	const struct iovec part = request->part;

	if (request->kind == REQUEST_SEND)
		return sys(SYS_sendmsg, request->fd, message_of(request), request->flags);
	if (request->kind == REQUEST_RECEIVE)
		return sys(SYS_recvfrom, request->fd, part.iov_base, part.iov_len, request->flags);
	return sys(SYS_getsockopt, request->fd, SOL_SOCKET, SO_COOKIE, part.iov_base,
		   &(socklen_t){ part.iov_len });
}

static void describe(struct io_uring_sqe *entry, struct request *request, unsigned int index)
{
	const struct iovec part = request->part;

	*entry = (struct io_uring_sqe){ .fd = request->fd,
					.msg_flags = request->flags,
					.user_data = index };
	if (request->kind == REQUEST_SEND && identity_may_race()) {
		entry->opcode = IORING_OP_SENDMSG;
		entry->addr = (uintptr_t)message_of(request);
	} else if (request->kind != REQUEST_COOKIE) {
		entry->opcode = request->kind == REQUEST_SEND ? IORING_OP_SEND : IORING_OP_RECV;
		entry->addr = (uintptr_t)part.iov_base;
		entry->len = part.iov_len;
	} else {
		/* Newer headers call these fields optname and level, optlen, and optval. */
		entry->opcode = IORING_OP_URING_CMD;
		entry->cmd_op = GETSOCKOPT_COMMAND;
		entry->addr = (uint64_t)SO_COOKIE << 32 | SOL_SOCKET;
		entry->file_index = part.iov_len;
		entry->addr3 = (uintptr_t)part.iov_base;
	}
}

/* Returns how many of the requests it has made. */
static unsigned int submit(struct ring *ring, struct request *requests, unsigned int count)
{
	unsigned int tail = *ring->submission_tail, head = *ring->completion_head;
	long made;

	for (unsigned int i = 0; i < count; i++)
		describe(&ring->submissions[(tail + i) % MOST_REQUESTS], &requests[i], i);
	__atomic_store_n(ring->submission_tail, tail + count, __ATOMIC_RELEASE);
	made = sys(SYS_io_uring_enter, ring->index, count, count,
		   IORING_ENTER_REGISTERED_RING | IORING_ENTER_GETEVENTS);
	made = made < 0 ? 0 : made;
	*ring->submission_tail = tail + made; /* the rest must never be made later */

	for (; head != __atomic_load_n(ring->completion_tail, __ATOMIC_ACQUIRE); head++) {
		const struct io_uring_cqe *done = &ring->completions[head % (2 * MOST_REQUESTS)];

		requests[done->user_data].result = done->res;
	}
	__atomic_store_n(ring->completion_head, head, __ATOMIC_RELEASE);
	return made;
}

void ring_run(struct ring *ring, struct request *requests, unsigned int count)
{
	const bool are_commands = count && requests->kind == REQUEST_COOKIE;
	const unsigned int made =
		ring && ring->memory && count > 1 && !(are_commands && ring->lacks_commands)
			? submit(ring, requests, count)
			: 0;

	for (unsigned int i = 0; i < count; i++) {
		if (i < made && !(are_commands && requests[i].result < 0))
			continue;
		requests[i].result = request_run(&requests[i]);
		if (i < made && !requests[i].result)
			ring->lacks_commands = true;
	}
}
