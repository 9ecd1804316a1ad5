// SPDX-License-Identifier: MIT
/* bysyscall/batch.h: the program itself says what to batch, and gets the real results. */
#include "sockets.h"

static THREAD_LOCAL struct {
	struct bysyscall_result *results;
	size_t count, room;
} segment;

/* The calls of one entry went as one write, so its count is shared out among them. */
void segment_record(struct entry *entry, long result)
{
	for (struct bysyscall_result *call = entry->results;
	     call < entry->results + entry->result_count; call++) {
		bool is_whole = result >= (long)call->length;

		call->result = is_whole ? (long)call->length : result ?: -EAGAIN;
		result = is_whole ? result - call->result : -ECANCELED;
	}
	entry->done = entry->size;
}

static bool has_fallen_short(int fd)
{
	for (size_t i = segment.count; i--;)
		if (segment.results[i].fd == fd)
			return segment.results[i].result != (ssize_t)segment.results[i].length;
	return false;
}

static bool is_stream(int fd)
{
	int type = 0;

	if ((unsigned int)fd >= MOST_SOCKETS)
		return false;
	if (!shared->sockets[fd].is_known_stream &&
	    !sys(SYS_getsockopt, fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) }) &&
	    type == SOCK_STREAM) {
		socket_escaping(fd);
		shared->sockets[fd].is_known_stream = true;
	}
	return shared->sockets[fd].is_known_stream;
}

/* Its place in a queue is one loop's to keep. Other threads' calls are made at once. */
static bool belongs_to(struct loop *loop, int fd)
{
	struct loop *seen = NULL;

	return __atomic_compare_exchange_n(&shared->sockets[fd].loop, &seen, loop, false,
					   __ATOMIC_RELAXED, __ATOMIC_RELAXED) ||
	       seen == loop;
}

static void queue_call(struct loop *loop, struct bysyscall_result *call,
		       const struct msghdr *message, int flags)
{
	bool fits = call->length <= LONGEST_QUEUED && !message->msg_controllen &&
		    !(flags & ~(MSG_DONTWAIT | MSG_NOSIGNAL)) && !LOAD(has_stopped) &&
		    belongs_to(loop, call->fd) && queue_has_ring(loop);
	char *room = fits ? queue_reserve(loop, call->fd, call->length, false) : NULL;
	struct entry *entry;

	if (!room)
		queue_flush(loop, false);
	if (has_fallen_short(call->fd)) {
		call->result = -ECANCELED;
	} else if (!room) {
		call->result =
			sys(SYS_sendmsg, call->fd, message, flags | MSG_DONTWAIT | MSG_NOSIGNAL);
	} else {
		gather(room, message);
		entry = queue_commit(loop, call->fd, call->length, NULL);
		entry->results = entry->results ?: call;
		entry->result_count = call - entry->results + 1;
		tally(TALLY_WRITES, 1);
	}
}

bool segment_send(int fd, const struct msghdr *message, int flags, ssize_t *result)
{
	struct loop *loop = segment.results ? loop_own() : NULL;
	size_t size = loop ? message_size(message) : 0;

	if (!size || size == SIZE_MAX || !is_stream(fd))
		return false;
	if (segment.count == segment.room) {
		*result = with_errno(-ENOBUFS);
		return true;
	}
	if (!loop_lock(loop))
		return false;
	/* An entry's results must be neighbours. */
	if (shared->sockets[fd].entry &&
	    (!segment.count || segment.results[segment.count - 1].fd != fd))
		queue_flush(loop, false);
	segment.results[segment.count] = (struct bysyscall_result){ fd, size, (ssize_t)size };
	queue_call(loop, &segment.results[segment.count], message, flags);
	segment.count++;
	loop_unlock(loop, true);
	*result = (ssize_t)size;
	return true;
}

EXPORT int bysyscall_batch_start(struct bysyscall_result *results, size_t room)
{
	if (segment.results && loop_own())
		return (int)with_errno(-EBUSY);
	if (!sockets_start() || !loop_create())
		return (int)with_errno(-ENOMEM);
	__atomic_or_fetch(&io_modes, MODE_TRACK_SOCKETS, __ATOMIC_RELEASE);
	segment.results = results;
	segment.room = room;
	segment.count = 0;
	return 0;
}

EXPORT size_t bysyscall_batch_flush(void)
{
	size_t count = segment.count;

	loop_settle(loop_own());
	segment.results = NULL;
	segment.count = 0;
	return count;
}
