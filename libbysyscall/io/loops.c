// SPDX-License-Identifier: MIT
/* Each thread's loop, and its lock. */
#include <pthread.h>
#include <sys/mman.h>

#include "anchor_life.h"
#include "sockets.h"

struct shared *shared;
THREAD_LOCAL struct loop *thread_loop;

static THREAD_LOCAL unsigned int locks_held;
static pthread_key_t thread_end;

/* In place of a holder that may never come back. Everyone may flush, and no more. */
#define ABANDONED ((const void *)&thread_end)

/* Returns NULL if it has taken the lock, or else the holder. */
static const void *try_lock(struct loop *loop)
{
	const void *seen = NULL;

	locks_held++;
	signal_fence();
	if (!__atomic_compare_exchange_n(&loop->holder, &seen, MARKER, false, __ATOMIC_SEQ_CST,
					 __ATOMIC_RELAXED))
		locks_held--;
	return seen;
}

bool loop_lock(struct loop *loop)
{
	const void *holder;

	while ((holder = try_lock(loop)) && holder != MARKER && holder != ABANDONED)
		sys(SYS_nanosleep, &(struct timespec){ .tv_nsec = 20 * MICROSECOND }, NULL);
	return !holder;
}

void loop_unlock(struct loop *loop, bool locked)
{
	if (!locked)
		return;
	__atomic_store_n(&loop->holder, NULL, __ATOMIC_RELEASE);
	signal_fence();
	locks_held -= !!locks_held;
}

void loops_abandon(void)
{
	for (int i = 0; locks_held && i < MOST_LOOPS; i++) {
		struct loop *loop = &shared->loops[i];

		if (LOAD(loop->holder) != MARKER)
			continue;
		queue_flush(loop, true);
		__atomic_store_n(&loop->holder, ABANDONED, __ATOMIC_RELEASE);
		if (loop == thread_loop)
			thread_loop = NULL;
	}
	locks_held = 0;
}

void loops_synchronise(void)
{
	for (struct loop *loop = shared->loops; loop < shared->loops + MOST_LOOPS; loop++)
		if (LOAD(loop->owner))
			loop_unlock(loop, loop_lock(loop));
}

void loop_settle(struct loop *loop)
{
	if (loop && LOAD(loop->is_dirty)) {
		bool locked = loop_lock(loop);

		queue_flush(loop, !locked);
		loop_unlock(loop, locked);
	}
}

void loop_settle_unless_in_use(struct loop *loop)
{
	const void *holder = LOAD(loop->is_dirty) ? try_lock(loop) : MARKER;

	if (!holder || holder == ABANDONED)
		queue_flush(loop, holder);
	loop_unlock(loop, !holder);
}

static void end_loop(void *unused)
{
	struct loop *loop;

	(void)unused;
	loops_abandon();
	loop = loop_own();
	if (!loop)
		return;
	for (unsigned int fd = 0; fd < sockets_limit(); fd++)
		if (shared->sockets[fd].loop == loop)
			socket_escaping(fd);
	if (loop->has_ring && !LOAD(has_stopped))
		io_uring_queue_exit(&loop->ring);
	loop->has_ring = loop->has_tried_ring = false;
	__atomic_store_n(&loop->owner, NULL, __ATOMIC_RELEASE);
}

static void map_shared(void)
{
	long address = sys(SYS_mmap, NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (sys_failed(address) || sys(SYS_madvise, address, sizeof(*shared), MADV_WIPEONFORK) ||
	    pthread_key_create(&thread_end, end_loop))
		return;
	sys(SYS_madvise, address, sizeof(*shared), MADV_NOHUGEPAGE);
	shared = (struct shared *)address;
}

bool sockets_start(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, map_shared);
	return shared;
}

struct loop *loop_create(void)
{
	for (int i = 0; i < MOST_LOOPS && !loop_own(); i++) {
		const void *none = NULL;

		if (!LOAD(shared->loops[i].owner) &&
		    __atomic_compare_exchange_n(&shared->loops[i].owner, &none, MARKER, false,
						__ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
			thread_loop = &shared->loops[i];
			pthread_setspecific(thread_end, thread_loop);
		}
	}
	return loop_own();
}
