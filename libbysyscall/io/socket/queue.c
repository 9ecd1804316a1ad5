// SPDX-License-Identifier: MIT
/* A loop's queue: its owner appends, and anyone flushes. */
#include "core/calls/clock.h"
#include "socket.h"

struct loop *loops;
THREAD_LOCAL struct loop *own_loop;
THREAD_LOCAL volatile bool is_flushing;

/* Apart from the loops, so that a forked child uses them again. */
static struct queue *queues[MOST_LOOPS];

bool queue_look(struct loop *loop, struct queue_view *view)
{
	*view = (struct queue_view){ loop, LOAD(queues[loop - loops]),
				     __atomic_load_n(&loop->tail, __ATOMIC_SEQ_CST) };
	return view->queue;
}

static unsigned int bytes_used(const struct queue_view *view)
{
	const struct entry *next = view_entry(view);

	return next == view->queue->entries ? 0 : next[-1].start + next[-1].size;
}

char *queue_reserve(struct loop *loop, size_t size, struct queue_view *view)
{
	if (!likely(queue_look(loop, view)) &&
	    !(memory_reserve(&queues[loop - loops], sizeof(struct queue)) &&
	      queue_look(loop, view)))
		return NULL;
	if ((view->tail & (TAIL_LOCKED | TAIL_COUNT)) >= MOST_REQUESTS ||
	    size > QUEUE_BYTES - bytes_used(view)) {
		queue_flush(loop);
		queue_look(loop, view);
		if (view->tail & (TAIL_LOCKED | TAIL_COUNT))
			return NULL;
	}
	view_entry(view)->start = bytes_used(view);
	return view->queue->bytes + view_entry(view)->start;
}

bool queue_commit(const struct queue_view *view, deliverer *deliver, int fd, size_t size)
{
	struct entry *entry = view_entry(view);
	uint64_t tail = view->tail;

	entry->deliver = deliver;
	entry->fd = fd;
	entry->size = size;
	if (LOAD(monitor.is_observed) && size && !LOAD(view->loop->held_since))
		STORE(view->loop->held_since, read_clock(CLOCK_MONOTONIC));
	/* A tail of zero is that of a forked child, which has no loop. */
	return tail && __atomic_compare_exchange_n(&view->loop->tail, &tail, tail + 1, false,
						   __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
}

/* Returns the tail as it was. */
static uint64_t lock(struct loop *loop)
{
	uint64_t tail;

	while ((tail = __atomic_fetch_or(&loop->tail, TAIL_LOCKED, __ATOMIC_SEQ_CST)) & TAIL_LOCKED)
		sys(SYS_nanosleep, &(struct timespec){ .tv_nsec = 20 * MICROSECOND }, NULL);
	return tail;
}

static void unlock_empty(struct loop *loop, uint64_t tail, bool may_call_libc)
{
	const uint64_t held_since = LOAD(loop->held_since);

	if (held_since && (tail & TAIL_COUNT))
		note_delay((may_call_libc ? read_clock(CLOCK_MONOTONIC) : true_time()) -
			   held_since);
	STORE(loop->held_since, 0);
	STORE(loop->senders, 0);
	__atomic_store_n(&loop->tail, (tail & ~TAIL_COUNT) + TAIL_FLUSH, __ATOMIC_RELEASE);
}

/* Returns how many sockets the entries name. Each then has a request for its cookie. */
static unsigned int list_sockets(struct queue *queue, unsigned int count)
{
	unsigned int sockets = 0;

	for (const struct entry *entry = queue->entries; entry < queue->entries + count; entry++) {
		struct socket *socket = socket_find(entry->fd);

		if (!socket || !socket->cookie ||
		    (socket->check < sockets && queue->requests[socket->check].fd == entry->fd))
			continue;
		socket->check = sockets;
		queue->cookies[sockets] = 0;
		queue->requests[sockets] =
			(struct request){ entry->fd,
					  .kind = REQUEST_COOKIE,
					  { &queue->cookies[sockets], sizeof(*queue->cookies) } };
		sockets++;
	}
	return sockets;
}

/* See identity.c. Nobody can tell which socket such output was for, so that must not recur. */
static void drop_strays(struct queue *queue, struct ring *ring, unsigned int count)
{
	ring_run(ring, queue->requests, list_sockets(queue, count));
	for (struct entry *entry = queue->entries; entry < queue->entries + count; entry++) {
		struct socket *socket = socket_find(entry->fd);

		if (!socket || (socket->cookie ? queue->cookies[socket->check] == socket->cookie
					       : !LOAD(socket->has_failed)))
			continue;
		if (!LOAD(socket->has_failed) && queue->requests[socket->check].result != -EBADF)
			modes_stand_aside(QUEUING_MODES,
					  "the program has reused a descriptor by inline syscalls");
		STORE(socket->has_failed, true);
		entry->fd = -1;
	}
}

static void deliver_all(struct loop *loop, struct ring *ring, unsigned int count)
{
	struct queue *queue = LOAD(queues[loop - loops]);

	if (count)
		drop_strays(queue, ring, count);
	for (unsigned int first = 0, end = 0; first < count; first = end) {
		deliverer *deliver = queue->entries[first].deliver;

		while (end < count && queue->entries[end].deliver == deliver)
			end++;
		deliver(queue, ring, &queue->entries[first], &queue->entries[end]);
	}
}

/* An empty queue needs no lock, but an append that is under way must still fail. */
static bool flush_if_empty(struct loop *loop)
{
	uint64_t tail = LOAD(loop->tail);

	return !(tail & (TAIL_LOCKED | TAIL_COUNT)) &&
	       __atomic_compare_exchange_n(&loop->tail, &tail, tail + TAIL_FLUSH, false,
					   __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
}

void queue_flush_then(struct loop *loop, void (*then)(int fd), int fd)
{
	struct deferral deferral;
	uint64_t tail;

	if (is_flushing || (!then && flush_if_empty(loop)))
		return;
	deferral_begin(&deferral);
	is_flushing = true;
	tail = lock(loop);
	/* Only its own thread can reach the ring. */
	deliver_all(loop, loop == loop_own() ? &loop->ring : NULL, tail & TAIL_COUNT);
	if (then)
		then(fd);
	unlock_empty(loop, tail, true);
	is_flushing = false;
	deferral_end(&deferral);
}

void queue_flush(struct loop *loop)
{
	queue_flush_then(loop, NULL, -1);
}

void queue_flush_from_flusher(struct loop *loop)
{
	uint64_t tail = lock(loop);

	deliver_all(loop, NULL, tail & TAIL_COUNT);
	unlock_empty(loop, tail, false);
}
