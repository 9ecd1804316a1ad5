// SPDX-License-Identifier: MIT
/* Each thread's loop, and the watchdog that flushes for a thread that blocks where we cannot see.
 */
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

#include "anchor.h"
#include "sockets.h"

#define WATCHDOG_TICK (2 * MILLISECOND)
#define WATCHDOG_IDLE_TICKS 100
#define WATCHDOG_STACK (256 * 1024)

/* A thread is not worth starting for less. */
#define BURST_TURNS 16
#define BURST_TIME (100 * MILLISECOND)

struct shared *shared;

static THREAD_LOCAL struct loop *own;
static pthread_key_t thread_end;

#define MARKER ((const void *)&own)

struct loop *loop_own(void)
{
	return own && own->owner == MARKER ? own : NULL;
}

bool loop_lock(struct loop *loop)
{
	for (const void *seen = NULL; !__atomic_compare_exchange_n(
		     &loop->holder, &seen, MARKER, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
	     seen = NULL) {
		if (seen == MARKER)
			return false;
		sys(SYS_nanosleep, &(struct timespec){ .tv_nsec = 20 * MICROSECOND }, NULL);
	}
	return true;
}

void loop_unlock(struct loop *loop, bool locked)
{
	if (locked)
		__atomic_store_n(&loop->holder, NULL, __ATOMIC_RELEASE);
}

void loop_settle(struct loop *loop)
{
	if (loop && LOAD(loop->is_dirty)) {
		bool locked = loop_lock(loop);

		queue_flush(loop, !locked);
		loop_unlock(loop, locked);
	}
}

bool loop_may_hold(struct loop *loop)
{
	loop->wants_to_hold = true;
	return LOAD(shared->has_watchdog);
}

static void end_loop(void *unused)
{
	struct loop *loop = loop_own();

	(void)unused;
	if (!loop)
		return;
	for (unsigned int fd = 0; fd < LOAD(shared->socket_limit); fd++)
		if (shared->sockets[fd].loop == loop)
			socket_escaping(fd);
	if (loop->has_ring)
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
			own = &shared->loops[i];
			pthread_setspecific(thread_end, own);
		}
	}
	return loop_own();
}

/* Returns whether any loop is turning. With @everything, it waits for whatever is being queued. */
static bool flush_stalled(bool everything)
{
	bool is_turning = false;

	for (struct loop *loop = shared->loops; loop < shared->loops + MOST_LOOPS; loop++) {
		unsigned int turn = LOAD(loop->turn);

		if (!LOAD(loop->owner))
			continue;
		if (everything)
			loop_unlock(loop, loop_lock(loop));
		if (everything || turn == loop->turn_at_tick)
			loop_settle(loop);
		is_turning |= turn != loop->turn_at_tick;
		loop->turn_at_tick = turn;
	}
	return is_turning;
}

/* It ends when there is no traffic, so that it keeps no process alive, and wakes no idle CPU. */
static void *keep_watch(void *unused)
{
	sys(SYS_prctl, PR_SET_NAME, "bysyscall-io");
	for (int idle = 0; idle < WATCHDOG_IDLE_TICKS; idle = flush_stalled(false) ? 0 : idle + 1)
		sys(SYS_nanosleep, &(struct timespec){ .tv_nsec = WATCHDOG_TICK }, NULL);
	__atomic_store_n(&shared->has_watchdog, false, __ATOMIC_SEQ_CST);
	flush_stalled(true);
	return unused;
}

/* Threads and io_uring are what filters most often forbid. A server's filter permits prctl(). */
bool may_use_new_syscalls(void)
{
	if (options.allow_seccomp || (!seccomp_forbids() && !sys(SYS_prctl, PR_GET_SECCOMP)))
		return true;
	STORE(excuses[TALLY_WRITES],
	      "a seccomp filter is in force; see BYSYSCALL_SECCOMP in libbysyscall(7)");
	return false;
}

static void start_watchdog(void)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all;
	int saved_errno = errno;

	if (!may_use_new_syscalls())
		return;
	if (!__atomic_exchange_n(&shared->has_watchdog, true, __ATOMIC_SEQ_CST)) {
		sigfillset(&all);
		pthread_attr_init(&attributes);
		pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
		pthread_attr_setstacksize(&attributes, WATCHDOG_STACK);
		pthread_attr_setsigmask_np(&attributes, &all);
		if (pthread_create(&thread, &attributes, keep_watch, NULL)) {
			STORE(shared->has_watchdog, false);
			flush_stalled(true);
		}
		pthread_attr_destroy(&attributes);
	}
	errno = saved_errno;
}

struct loop *loop_begin_turn(int ready)
{
	struct loop *loop = loop_own() ?: loop_create();

	if (!loop)
		return NULL;
	loop->is_busy = ready >= BUSY_TURN;
	STORE(loop->turn, loop->turn + 1);
	if (loop->turn % BURST_TURNS == 0 && !LOAD(shared->has_watchdog) && loop->wants_to_hold) {
		uint64_t now = read_clock(CLOCK_MONOTONIC);

		if (now - loop->burst_start < BURST_TIME)
			start_watchdog();
		loop->burst_start = now;
		loop->wants_to_hold = false;
	}
	return loop;
}
