// SPDX-License-Identifier: MIT
/* coalesce and batch, on a TCP socket that this thread's loop manages. */
#include <linux/sock_diag.h>
#include <netinet/tcp.h>

#include "sockets.h"

/* What the kernel charges a socket for a packet, beyond its bytes. */
#define PACKET_OVERHEAD 1024

/* A wrong guess costs a syscall, so it takes a run of right ones to guess again. */
#define CONFIDENT 4
#define MOST_CONFIDENT 8

/* Beside a longer body the packet saved is nothing, and TCP runs slower without it. */
#define LONGEST_MERGED (128 * 1024)

#define HARMLESS_FLAGS (MSG_DONTWAIT | MSG_NOSIGNAL | MSG_MORE)

/* Notes a write, or with fd -1 anything else. Returns whether it is a header that awaits a body. */
static bool guess(struct loop *loop, int fd, size_t size, bool may_be_header)
{
	bool is_body = loop->header && loop->header == fd + 1 && size <= LONGEST_MERGED;

	if (is_body)
		loop->confidence += loop->confidence < MOST_CONFIDENT;
	else if (loop->header)
		loop->confidence = loop->confidence > CONFIDENT ? loop->confidence - CONFIDENT : 0;
	loop->header = may_be_header && !is_body ? fd + 1 : 0;
	return loop->header && loop->confidence >= CONFIDENT;
}

void stream_turn_ends(struct loop *loop)
{
	guess(loop, -1, 0, false);
}

/*
 * We say that a write has succeeded only if the kernel is sure to take it. So there is never a
 * backlog, and EAGAIN and short counts are always the kernel's own.
 */
static bool spend_credit(struct socket *socket, int fd, size_t size)
{
	int cost = (int)size + PACKET_OVERHEAD;
	__u32 memory[SK_MEMINFO_VARS] = { 0 };

	if (socket->credit < cost && socket->credit != NO_CREDIT &&
	    !sys(SYS_getsockopt, fd, SOL_SOCKET, SO_MEMINFO, memory,
		 &(socklen_t){ sizeof(memory) })) {
		int queued = socket->entry ? (int)socket->loop->entries[socket->entry - 1].size +
						     PACKET_OVERHEAD
					   : 0;
		int room =
			((int)memory[SK_MEMINFO_SNDBUF] - (int)memory[SK_MEMINFO_WMEM_QUEUED]) / 2 -
			queued;

		socket->credit = room > 0 ? room : 0;
	}
	if (socket->credit < cost)
		return false;
	socket->credit -= cost;
	return true;
}

static bool may_queue(struct socket *socket, int fd, size_t size)
{
	struct loop *loop = socket->loop;
	/* This is likely to be the header of another, which would flush it alone. */
	bool is_futile = socket->follows_long_write;

	socket->follows_long_write = size > LONGEST_QUEUED;
	return (LOAD(io_modes) & MODE_BATCH) && loop->is_busy && !is_futile &&
	       size - 1 < LONGEST_QUEUED && socket->standing == STANDING_STREAM && !loop->held &&
	       loop_may_hold(loop) && queue_has_ring(loop) && spend_credit(socket, fd, size);
}

/* Before the kernel sees a write of the program's. */
static void make_way(struct socket *socket, int fd, bool is_nested)
{
	struct loop *loop = socket->loop;

	if (socket->entry || (loop->held && loop->held != fd + 1))
		queue_flush(loop, is_nested);
	if (socket->credit > 0)
		socket->credit = 0;
}

/* A write without MSG_MORE has pushed what was held, unless it failed. */
static void note_sent(struct socket *socket, int fd, long result, bool is_held)
{
	struct loop *loop = socket->loop;

	if (result <= 0)
		return;
	if (loop->held == fd + 1 || socket->is_unpushed)
		tally(TALLY_COALESCED, 1);
	/* What the program itself has corked can wait for it. */
	socket->is_unpushed = is_held && socket->is_corked;
	loop->held = is_held && !socket->is_corked ? fd + 1 : 0;
	STORE(loop->is_dirty, loop->held || loop->entry_count || loop->peek_count);
}

/* sendto() spares the kernel copying the message in. */
static long send_now(int fd, const struct msghdr *message, int flags)
{
	if (message->msg_iovlen == 1 && message->msg_iov)
		return sys(SYS_sendto, fd, message->msg_iov->iov_base, message->msg_iov->iov_len,
			   flags, NULL, 0);
	return sys(SYS_sendmsg, fd, message, flags);
}

bool stream_send(struct socket *socket, int fd, const struct msghdr *message, int flags,
		 ssize_t *result)
{
	struct loop *loop = socket->loop;
	bool locked = loop_lock(loop), is_handled = true;
	bool is_simple = locked && !(flags & ~HARMLESS_FLAGS) && !message->msg_name &&
			 !message->msg_controllen;
	size_t size = is_simple ? message_size(message) : SIZE_MAX;
	bool is_header = guess(loop, fd, size, size <= LONGEST_QUEUED), is_held;

	socket->is_split |= socket->has_pushed;
	if (may_queue(socket, fd, size)) {
		gather(queue_reserve(loop, fd, size, false), message);
		queue_commit(loop, fd, size, NULL);
		tally(TALLY_WRITES, 1);
		*result = (ssize_t)size;
	} else {
		make_way(socket, fd, !locked);
		is_held = socket->is_corked ||
			  (is_header && (LOAD(io_modes) & MODE_COALESCE) && loop_may_hold(loop));
		is_handled = socket_take_error(fd, result);
		if (!is_handled && is_simple && (is_held || loop->held)) {
			*result =
				with_errno(send_now(fd, message, flags | (is_held ? MSG_MORE : 0)));
			note_sent(socket, fd, *result, is_held || (flags & MSG_MORE));
			is_handled = true;
		} else {
			socket->has_pushed = socket->is_corked;
		}
	}
	loop_unlock(loop, locked);
	return is_handled;
}

bool stream_send_file(struct socket *socket, int fd, int file, off_t *offset, size_t size,
		      ssize_t *result)
{
	struct loop *loop = socket->loop;
	bool locked = loop_lock(loop), is_handled = true;
	long got = -1;

	guess(loop, fd, size, false);
	socket->is_split |= socket->has_pushed;
	if (locked && offset && may_queue(socket, fd, size))
		got = sys(SYS_pread64, file, queue_reserve(loop, fd, size, false), size, *offset);
	if (got > 0) {
		queue_commit(loop, fd, got, NULL);
		tally(TALLY_WRITES, 1);
		*offset += got;
		*result = got;
	} else {
		make_way(socket, fd, !locked);
		is_handled = socket_take_error(fd, result);
		socket->has_pushed = socket->is_corked;
		if (!is_handled && (loop->held || socket->is_corked)) {
			*result = with_errno(sys(SYS_sendfile, fd, file, offset, size));
			/* One that stops short may leave its last packet unpushed. */
			note_sent(socket, fd, *result, (size_t)*result < size);
			is_handled = true;
		}
	}
	loop_unlock(loop, locked);
	return is_handled;
}

/* A short count tells an edge-triggered program that it has had everything. So it must be true. */
static bool can_answer(const struct peek *peek, size_t wanted)
{
	size_t left = peek->size - peek->consumed;

	return left && wanted - 1 < INT32_MAX && (peek->size < PEEK_SIZE || wanted <= left);
}

bool stream_receive(struct socket *socket, struct msghdr *message, int flags, ssize_t *result)
{
	struct loop *loop = socket->loop;
	bool is_simple = !(flags & ~MSG_DONTWAIT) && !message->msg_controllen, locked,
	     is_handled = false;
	struct peek *peek;

	socket->is_read = is_simple;
	stream_turn_ends(loop);
	if (!LOAD(loop->is_dirty))
		return false;
	locked = loop_lock(loop);
	if (loop->held || !locked)
		queue_flush(loop, !locked);
	peek = socket->peek ? &loop->peeks[socket->peek - 1] : NULL;
	if (peek && is_simple && can_answer(peek, message_size(message))) {
		*result = (ssize_t)scatter(message, peek->bytes + peek->consumed,
					   peek->size - peek->consumed);
		peek->consumed += *result;
		message->msg_namelen = 0;
		message->msg_flags = 0;
		tally(TALLY_READS, 1);
		is_handled = true;
	} else if (peek && is_simple && peek->may_say_empty && peek->consumed == peek->size &&
		   message_size(message) - 1 < INT32_MAX) {
		peek->may_say_empty = false;
		*result = with_errno(-EAGAIN);
		tally(TALLY_READS, 1);
		is_handled = true;
	} else if (peek) {
		/* Requests this long are not worth peeking at. */
		socket->is_read &= peek->size < PEEK_SIZE;
		peek_drop(peek);
	}
	loop_unlock(loop, locked);
	return is_handled;
}

static void set_tcp_option(int fd, int name, int value)
{
	sys(SYS_setsockopt, fd, IPPROTO_TCP, name, &value, sizeof(value));
}

static void uncork(struct socket *socket, int fd, bool is_nested)
{
	if (socket->is_split) {
		/* Nagle would keep the last part waiting 40 ms for the first one's acknowledgement.
		 */
		queue_flush(socket->loop, is_nested);
		set_tcp_option(fd, TCP_CORK, 0);
		if (!option_of(fd, IPPROTO_TCP, TCP_NODELAY)) {
			set_tcp_option(fd, TCP_NODELAY, 1);
			set_tcp_option(fd, TCP_NODELAY, 0);
		}
	} else if (socket->is_unpushed && !socket->entry) {
		set_tcp_option(fd, TCP_CORK, 0);
	} else {
		tally(TALLY_CORKS, 1);
	}
	socket->is_split = socket->has_pushed = socket->is_unpushed = false;
}

/* MSG_MORE does a cork's work. We take over once we have seen the kernel's come out. */
bool stream_set_cork(struct socket *socket, int fd, bool on)
{
	struct loop *loop = socket->loop;
	bool locked = loop_lock(loop), is_ours = socket->owns_cork;

	/* What came before the cork must not be caught by it. */
	if (loop->held || (socket->entry && (on || !is_ours || !locked)))
		queue_flush(loop, !locked);
	socket->owns_cork = socket->standing == STANDING_STREAM && (is_ours || !on);
	socket->is_corked = is_ours && on;
	if (is_ours && on)
		tally(TALLY_CORKS, 1);
	else if (is_ours)
		uncork(socket, fd, !locked);
	loop_unlock(loop, locked);
	return is_ours;
}
