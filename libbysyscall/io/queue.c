// SPDX-License-Identifier: MIT
/* A loop's queue: copying into it, and emptying it in one submission. */
#include <limits.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>

#include "sockets.h"

#define SEND_FLAGS (MSG_DONTWAIT | MSG_NOSIGNAL)
#define PATIENCE_SECONDS 30

size_t message_size(const struct msghdr *message)
{
	size_t size = 0;

	if (message->msg_iovlen > (message->msg_iov ? IOV_MAX : 0))
		return SIZE_MAX;
	for (const struct iovec *part = message->msg_iov;
	     part < message->msg_iov + message->msg_iovlen; part++) {
		if (part->iov_len > SSIZE_MAX / IOV_MAX ||
		    (part->iov_len && (uintptr_t)part->iov_base < 4096))
			return SIZE_MAX;
		size += part->iov_len;
	}
	return size;
}

void gather(char *into, const struct msghdr *message)
{
	for (size_t i = 0; i < message->msg_iovlen; i++)
		into = mempcpy(into, message->msg_iov[i].iov_base, message->msg_iov[i].iov_len);
}

size_t scatter(const struct msghdr *message, const char *from, size_t size)
{
	size_t done = 0;

	for (const struct iovec *part = message->msg_iov;
	     done < size && part < message->msg_iov + message->msg_iovlen; part++) {
		size_t length = part->iov_len < size - done ? part->iov_len : size - done;

		memcpy(part->iov_base, from + done, length);
		done += length;
	}
	return done;
}

/* Registered with the thread, so that it takes no descriptor for the program to trip on. */
bool queue_has_ring(struct loop *loop)
{
	int saved_errno;

	if (likely(loop->has_tried_ring))
		return loop->has_ring;
	loop->has_tried_ring = true;
	saved_errno = errno;
	if (may_use_new_syscalls() && !io_uring_queue_init(2 * QUEUE_LENGTH, &loop->ring, 0)) {
		loop->has_ring = !io_uring_ring_dontfork(&loop->ring) &&
				 io_uring_register_ring_fd(&loop->ring) == 1;
		sys(SYS_close, loop->ring.ring_fd);
		loop->ring.ring_fd = -1;
		if (!loop->has_ring)
			io_uring_queue_exit(&loop->ring);
	}
	if (!loop->has_ring && !LOAD(excuses[TALLY_WRITES]))
		STORE(excuses[TALLY_WRITES], "the kernel denies io_uring");
	errno = saved_errno;
	return loop->has_ring;
}

/* Nothing here waits, so all are complete when the one syscall returns. Those not made stay 0. */
static void submit(struct loop *loop, unsigned int count)
{
	int submitted = count ? io_uring_submit_and_wait(&loop->ring, count) : 0;
	struct io_uring_cqe *completion;

	for (int i = 0; i < submitted && !io_uring_wait_cqe(&loop->ring, &completion); i++) {
		*(int *)io_uring_cqe_get_data(completion) = completion->res;
		io_uring_cqe_seen(&loop->ring, completion);
	}
	/* The rest must never be made later. */
	if (submitted != (int)count)
		loop->has_ring = false;
}

static void fail_late(int fd, long error)
{
	shared->sockets[fd].credit = NO_CREDIT;
	if (!shared->sockets[fd].error)
		shared->sockets[fd].error = (int)-error;
}

static int flags_for(const struct entry *entry)
{
	struct socket *socket = &shared->sockets[entry->fd];

	socket->is_unpushed = socket->is_corked;
	return SEND_FLAGS | (socket->is_corked ? MSG_MORE : 0);
}

/* The socket had room, so it is full only if the whole machine is short of memory. */
static void finish_entry(struct loop *loop, struct entry *entry, long result)
{
	if (entry->results && !result)
		result = sys(SYS_sendto, entry->fd, loop->bytes + entry->start, entry->size,
			     SEND_FLAGS);
	if (entry->results)
		return segment_record(entry, result);

	while (result >= 0 ? (entry->done += result) < entry->size
			   : result == -EAGAIN || result == -ENOMEM || result == -ENOBUFS) {
		struct pollfd writable = { .fd = entry->fd, .events = POLLOUT };

		if (result < 0 && !sys(SYS_ppoll, &writable, 1,
				       &(struct timespec){ .tv_sec = PATIENCE_SECONDS })) {
			sys(SYS_shutdown, entry->fd, SHUT_RDWR);
			result = -ETIMEDOUT;
			break;
		}
		result = sys(SYS_sendto, entry->fd, loop->bytes + entry->start + entry->done,
			     entry->size - entry->done, flags_for(entry));
	}
	if (result < 0)
		fail_late(entry->fd, result);
	entry->done = entry->size;
}

static void finish_peek(struct peek *peek, long result)
{
	while (result >= 0 && (peek->done += result) < peek->consumed)
		result = sys(SYS_recvfrom, peek->fd, NULL, peek->consumed - peek->done,
			     MSG_DONTWAIT | MSG_TRUNC)
				 ?: -EAGAIN;
	if (result < 0 && result != -EAGAIN)
		fail_late(peek->fd, result);
	peek->done = peek->size = peek->consumed;
	peek->may_say_empty = false;
}

void peek_drop(struct peek *peek)
{
	finish_peek(peek, 0);
}

static void submit_all(struct loop *loop, int *peeked, int *sent)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < loop->peek_count; i++) {
		struct peek *peek = &loop->peeks[i];
		struct io_uring_sqe *request =
			peek->done < peek->consumed ? io_uring_get_sqe(&loop->ring) : NULL;

		if (!request)
			continue;
		io_uring_prep_recv(request, peek->fd, peek->bytes, peek->consumed - peek->done,
				   MSG_DONTWAIT | MSG_TRUNC);
		io_uring_sqe_set_data(request, &peeked[i]);
		count++;
	}
	for (unsigned int i = 0; i < loop->entry_count; i++) {
		const struct entry *entry = &loop->entries[i];
		struct io_uring_sqe *request = entry->done < entry->size && !entry->is_datagram
						       ? io_uring_get_sqe(&loop->ring)
						       : NULL;

		if (!request)
			continue;
		io_uring_prep_send(request, entry->fd, loop->bytes + entry->start + entry->done,
				   entry->size - entry->done, flags_for(entry));
		io_uring_sqe_set_data(request, &sent[i]);
		count++;
	}
	submit(loop, count);
}

static void send_all(struct loop *loop, bool is_nested)
{
	int peeked[QUEUE_LENGTH] = { 0 }, sent[QUEUE_LENGTH] = { 0 };
	uint64_t mask = block_signals();

	/* Only its own thread can reach the ring. */
	if (loop->has_ring && !is_nested && loop == loop_own())
		submit_all(loop, peeked, sent);
	datagrams_flush(loop);
	for (unsigned int i = 0; i < loop->peek_count; i++)
		finish_peek(&loop->peeks[i], peeked[i]);
	for (unsigned int i = 0; i < loop->entry_count; i++)
		if (loop->entries[i].done < loop->entries[i].size)
			finish_entry(loop, &loop->entries[i], sent[i]);
	restore_signals(mask);
}

void queue_flush(struct loop *loop, bool is_nested)
{
	int held = loop->held;

	if (loop->entry_count || loop->peek_count)
		send_all(loop, is_nested);
	loop->held = 0;
	if (held) /* Taking the cork out pushes, whether or not it was in. */
		sys(SYS_setsockopt, held - 1, IPPROTO_TCP, TCP_CORK, &(int){ 0 }, sizeof(int));
	if (is_nested)
		return;
	for (; loop->entry_count; loop->entry_count--)
		shared->sockets[loop->entries[loop->entry_count - 1].fd].entry = 0;
	for (; loop->peek_count; loop->peek_count--)
		shared->sockets[loop->peeks[loop->peek_count - 1].fd].peek = 0;
	loop->used = 0;
	STORE(loop->is_dirty, false);
}

/* A stream has one entry at most, or a short write could leave a gap in it. */
char *queue_reserve(struct loop *loop, int fd, size_t size, bool is_datagram)
{
	unsigned int entry = is_datagram ? 0 : shared->sockets[fd].entry;

	if ((entry && entry != loop->entry_count) || loop->entry_count == QUEUE_LENGTH ||
	    size > QUEUE_BYTES - loop->used)
		queue_flush(loop, false);
	return loop->bytes + loop->used;
}

struct entry *queue_commit(struct loop *loop, int fd, size_t size, const struct msghdr *datagram)
{
	struct socket *socket = &shared->sockets[fd];
	struct entry *entry =
		&loop->entries[socket->entry ? socket->entry - 1U : loop->entry_count];

	STORE(loop->is_dirty, true);
	if (!socket->entry) {
		*entry = (struct entry){ .fd = fd, .start = loop->used, .is_datagram = datagram };
		if (datagram && datagram->msg_name)
			memcpy(&entry->name, datagram->msg_name,
			       entry->name_size = datagram->msg_namelen);
		signal_fence();
		loop->entry_count++;
		socket->entry = datagram ? 0 : loop->entry_count;
	}
	loop->used += size;
	signal_fence();
	entry->size += size;
	return entry;
}

void queue_peek(struct loop *loop, const int *fds, int count)
{
	int results[QUEUE_LENGTH] = { 0 };

	for (int i = 0; i < count; i++) {
		struct io_uring_sqe *request = io_uring_get_sqe(&loop->ring);

		io_uring_prep_recv(request, fds[i], loop->peeks[i].bytes, PEEK_SIZE,
				   MSG_DONTWAIT | MSG_PEEK);
		io_uring_sqe_set_data(request, &results[i]);
	}
	submit(loop, count);
	for (int i = 0; i < count; i++) {
		struct peek *peek = &loop->peeks[i];

		peek->fd = fds[i];
		peek->size = results[i] > 0 ? results[i] : 0;
		peek->consumed = peek->done = 0;
		peek->may_say_empty = peek->size && peek->size < PEEK_SIZE &&
				      shared->sockets[fds[i]].will_hear_of_end;
		shared->sockets[fds[i]].peek = i + 1;
		if (results[i] < 0 && results[i] != -EAGAIN)
			fail_late(fds[i], results[i]);
	}
	signal_fence();
	loop->peek_count = count;
	STORE(loop->is_dirty, true);
}
