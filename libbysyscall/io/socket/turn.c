// SPDX-License-Identifier: MIT
/* A thread's loop: when it is made, and in which of its turns queuing is safe and pays. */
#include <pthread.h>

#include "core/calls/clock.h"
#include "socket.h"

/* A flusher is not worth starting for less. */
#define BURST_EVENTS WARM_UP(64)
#define BURST_TIME (100 * MILLISECOND)

#define MOST_SAVED 64
#define MOST_WASTED 16
#define LONGEST_BACKOFF 16384
#define DESCRIPTORS_BEYOND_OURS 64

/* liburing's, if the program has it. */
EXPORT extern int io_uring_queue_init(void) __attribute__((weak));

THREAD_LOCAL struct turn turn;
static pthread_key_t thread_end;
static bool is_prepared;

void loop_end(void *unused)
{
	struct loop *loop = loop_own();

	(void)unused;
	if (!loop)
		return;
	for (int fd = 0; fd < sockets_limit(); fd++)
		if ((socket_state(fd) & SOCKET_LOOP) == loop - loops + 1)
			socket_release(fd, 0);
	queue_flush(loop);
	ring_close(&loop->ring);
	__atomic_store_n(&loop->owner, NULL, __ATOMIC_RELEASE);
}

static void start_once(void)
{
	if (is_prepared)
		return;
	is_prepared = memory_reserve(&loops, MOST_LOOPS * sizeof(*loops)) && flusher_prepare() &&
		      !pthread_key_create(&thread_end, loop_end);
}

bool sockets_start(bool is_constructor)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	/* A sanitizer may have its own pthread_once(), which is not ready in our constructor. */
	if (is_constructor)
		start_once();
	else
		pthread_once(&once, start_once);
	if (is_prepared)
		__atomic_or_fetch(&ready_modes, MODE_TRACK_SOCKETS, __ATOMIC_RELEASE);
	return is_prepared;
}

struct loop *loop_create(void)
{
	for (struct loop *loop = loops; loop < loops + MOST_LOOPS && !loop_own(); loop++) {
		const void *none = NULL;

		if (LOAD(loop->owner) ||
		    !__atomic_compare_exchange_n(&loop->owner, &none, &own_loop, false,
						 __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
			continue;
		queue_flush(loop); /* so that its tail is never zero */
		own_loop = loop;
		pthread_setspecific(thread_end, loop);
	}
	return loop_own();
}

/* Through its own ring a program could write to a socket, or close it, and we would not know. */
static bool program_has_ring(void)
{
	if (io_uring_queue_init)
		return true;
	/* A filter that refuses us a ring refuses the program too. A promise covers only `batch`.
	 */
	if (seccomp_refused(NEED_RING) || (options.allow_seccomp && !mode_is_on(MODE_BATCH)))
		return false;
	for (int fd = 0; fd < sockets_limit() + DESCRIPTORS_BEYOND_OURS; fd++)
		if (!(socket_state(fd) & (SOCKET_OWN | SOCKET_FILE)) && is_programs_ring(fd))
			return true;
	return false;
}

void turn_start_flusher(void)
{
	if (!flusher_may_start() || !modes_check_seccomp())
		return;
	if (mode_is_on(QUEUING_MODES) && program_has_ring())
		modes_stand_aside(QUEUING_MODES, OWN_RING);
	flusher_start();
}

void turn_renew_flusher(void)
{
	struct deferral deferral;

	deferral_begin(&deferral);
	if (flusher_dismiss()) {
		turn_start_flusher();
		if (!flusher_is_running())
			links_end();
	}
	deferral_end(&deferral);
}

static void end_burst(void)
{
	uint64_t now = read_clock(CLOCK_MONOTONIC);

	if (CHECKED || now - turn.burst_start < BURST_TIME)
		turn_start_flusher();
	turn.burst_start = now;
	turn.burst_events = 0;
	turn.wants_flusher = false;
}

void turn_begin(int ready)
{
	turn.number++;
	turn.is_busy = (loop_own() || loop_create()) && ready >= BUSY_TURN;
	if (turn.wants_flusher && turn.is_busy && (turn.burst_events += ready) >= BURST_EVENTS)
		end_burst();
}

bool turn_may_queue(void)
{
	if (!turn.is_busy)
		return false;
	if (turn.calls_to_skip) {
		turn.calls_to_skip--;
		return false;
	}
	turn.wants_flusher = !flusher_is_running();
	return !turn.wants_flusher;
}

const char *turn_reason(void)
{
	if (turn.is_busy && turn.calls_to_skip)
		return "it does other things between its writes, so that queuing saves nothing";
	if (turn.is_busy && turn.wants_flusher && flusher_is_resting())
		return "it has just forked or changed its privileges, which ends the library's "
		       "thread";
	return turn.is_busy && !turn.wants_flusher ? "the socket's send buffer is nearly full"
						   : "the load is too light to batch" MORE_LOAD;
}

bool turn_has_ring(void)
{
	if (likely(own_loop->ring.memory) || ring_open(&own_loop->ring))
		return true;
	modes_stand_aside(MODE_BATCH, "the kernel denies io_uring");
	return false;
}

char *turn_reserve(const struct socket *socket, size_t size, struct queue_view *view)
{
	struct loop *loop = loop_own();
	char *room = loop ? queue_reserve(loop, size, view) : NULL;

	/* After the view: if either stops being true later, a flush fails the commit. */
	return flusher_is_running() && (!socket || socket_is_ours(socket)) ? room : NULL;
}

bool turn_reserve_output(struct socket *socket, struct transfer *transfer, int cost,
			 struct queue_view *view)
{
	char *room;

	if (socket->credit < cost) {
		/* The kernel's count must include what we hold. */
		if (queue_look(own_loop, view) && socket_has_queued(socket, view))
			turn_flush();
		socket->credit = send_buffer_room(transfer->fd);
	}
	room = socket->credit >= cost && !LOAD(socket->has_failed)
		       ? turn_reserve(socket, transfer->size, view)
		       : NULL;
	return room && transfer_gather(transfer, room);
}

bool turn_commit(const struct queue_view *view, deliverer *deliver, int fd, size_t size)
{
	if (!queue_commit(view, deliver, fd, size))
		return false;
	turn.saved_calls++;
	return true;
}

/* Where flushes cost more syscalls than they save, we queue nothing for longer and longer. */
void turn_flush(void)
{
	struct loop *loop = turn_has_queued() ? loop_own() : NULL;

	if (!loop)
		return;
	queue_flush(loop);
	turn.saved_calls -= CALLS_OF_A_SUBMISSION;
	if (turn.saved_calls > MOST_SAVED) {
		turn.saved_calls = MOST_SAVED;
		turn.backoff = 0;
	} else if (!CHECKED && turn.saved_calls < -MOST_WASTED) {
		turn.saved_calls = 0;
		turn.backoff =
			turn.backoff < LONGEST_BACKOFF ? turn.backoff * 2 + 16 : turn.backoff;
		turn.calls_to_skip = turn.backoff;
	}
}
