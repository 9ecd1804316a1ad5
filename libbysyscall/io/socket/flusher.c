// SPDX-License-Identifier: MIT
/*
 * The thread that flushes for a loop that blocks where we cannot see, and watches the links of
 * the local mode.
 *
 * libc does not know of it. So a program without threads keeps libc's single-threaded paths, the
 * size of its TLS does not matter, and a signal handler can start one. It is gone before any call
 * that changes a thread's privileges, and in any case lives for only half a second. Each one is
 * made by a thread of the program, and has what that thread has.
 */
#include <linux/futex.h>
#include <sched.h>
#include <sys/wait.h>

#include "core/calls/clock.h"
#include "socket.h"

#define TICKS_IN_A_WATCH (int)(WATCH_INTERVAL / FLUSHER_TICK)
#define LIFE_IN_TICKS 250
#define MOST_IDLE_TICKS 25
#define STARTING (-1)

/* A program that keeps changing its credentials must not keep making threads. */
#define REST_AFTER_PAUSE (100 * MILLISECOND)

/* clone() under a name that sanitizers do not take for a fork. */
EXPORT extern __typeof__(clone) __clone __attribute__((weak));

static struct flusher {
	char stack[32 * 1024];
	char tls[256]; /* for the stack protector, which is all that looks there */
	int id;	       /* the kernel sets and clears it */
	int last_id;
	int pauses;
	bool is_running, has_run, is_due, is_dismissed;
	uint64_t not_before;
} * flusher;

__attribute__((weak)) bool links_watch(void)
{
	return false;
}

__attribute__((weak)) void links_end_from_flusher(void)
{
}

__attribute__((weak)) void links_end(void)
{
}

bool flusher_prepare(void)
{
	return memory_reserve(&flusher, sizeof(*flusher));
}

bool flusher_is_running(void)
{
	return __atomic_load_n(&flusher->is_running, __ATOMIC_SEQ_CST);
}

bool flusher_is_paused(void)
{
	return __atomic_load_n(&flusher->pauses, __ATOMIC_SEQ_CST);
}

bool flusher_is_due(void)
{
	return LOAD(flusher->is_due);
}

static bool is_wanted(void)
{
	return !flusher_is_paused() && mode_is_on(FLUSHER_MODES);
}

static void wait_while(int *word, int value, int ticks)
{
	sys(SYS_futex, word, FUTEX_WAIT, value,
	    &(struct timespec){ .tv_nsec = ticks * FLUSHER_TICK });
}

static void stop_running(void)
{
	__atomic_store_n(&flusher->is_running, false, __ATOMIC_SEQ_CST);
	if (!__atomic_load_n(&flusher->is_dismissed, __ATOMIC_SEQ_CST))
		links_end_from_flusher();
	for (int i = 0; i < MOST_LOOPS; i++)
		if (__atomic_load_n(&loops[i].owner, __ATOMIC_SEQ_CST))
			queue_flush_from_flusher(&loops[i]);
}

static int run(void *unused)
{
	const union switches switches = switches_now();
	const int step = mode_is_on(QUEUING_MODES) ? 1 : TICKS_IN_A_WATCH;
	uint64_t epochs[MOST_LOOPS];
	bool has_links = false;

	(void)unused;
	sys(SYS_prctl, PR_SET_NAME, FLUSHER_NAME);
	STORE(flusher->last_id, LOAD(flusher->id));
	for (int tick = 0, idle = 0; is_wanted() && switches_now().word == switches.word;
	     tick += step, idle += step) {
		if (tick % TICKS_IN_A_WATCH == 0)
			has_links = links_watch();
		if (!has_links && (tick >= LIFE_IN_TICKS || idle >= MOST_IDLE_TICKS))
			break;
		if (tick == LIFE_IN_TICKS)
			STORE(flusher->is_due, true);
		for (int i = 0; i < MOST_LOOPS; i++) {
			uint64_t tail = LOAD(loops[i].tail);

			if (tick && tail / TAIL_FLUSH != epochs[i])
				idle = 0;
			if (tick && (tail & TAIL_COUNT) && tail / TAIL_FLUSH == epochs[i] &&
			    !(tail & TAIL_LOCKED))
				queue_flush_from_flusher(&loops[i]);
			epochs[i] = tail / TAIL_FLUSH;
		}
		wait_while(&flusher->pauses, 0, step);
	}
	STORE(flusher->is_due, false);
	stop_running();
	/* Before glibc 2.26, a return to clone() ends the whole process. */
	return (int)sys(SYS_exit, 0);
}

static bool create_thread(void)
{
	int saved_errno = errno, id;

	signals_block(ALL_SIGNALS);
	/* Not by the thread itself, which on a busy CPU may take milliseconds to begin. */
	STORE(flusher->is_running, true);
	STORE(flusher->has_run, true);
	id = __clone(run, flusher->stack + sizeof(flusher->stack), THREAD_FLAGS, NULL, &flusher->id,
		     flusher->tls, &flusher->id);
	if (id < 0)
		modes_stand_aside(FLUSHER_MODES,
				  errno == EAGAIN
					  ? "RLIMIT_NPROC or pids.max allows no thread, and "
					    "without one a write could be held for ever"
					  : "the process may not make a thread");
	if (id < 0)
		stop_running();
	errno = saved_errno;
	return id > 0;
}

bool flusher_is_resting(void)
{
	return read_clock(CLOCK_MONOTONIC) < LOAD(flusher->not_before);
}

bool flusher_may_start(void)
{
	return !LOAD(flusher->id) && is_wanted() && !flusher_is_resting();
}

/* These signals are really blocked, since the thread begins with our mask. */
void flusher_start(void)
{
	int none = 0;
	uint64_t mask;

	signals_survey();
	mask = signals_block(ASYNC_SIGNALS);
	if (__atomic_compare_exchange_n(&flusher->id, &none, STARTING, false, __ATOMIC_SEQ_CST,
					__ATOMIC_RELAXED) &&
	    (!is_wanted() || !create_thread()))
		STORE(flusher->id, 0);
	signals_restore(mask);
}

/* The kernel counts a thread for a little after it has cleared its id; under a tracer, for long. */
static void wait_until_reaped(int id)
{
	for (int i = 0; i < 10000 && !sys(SYS_tgkill, sys(SYS_getpid), id, 0); i++)
		sys(SYS_nanosleep, &(struct timespec){ .tv_nsec = 20 * MICROSECOND }, NULL);
	/* This takes the lock under which the thread's last traces are removed. */
	sys(SYS_waitid, P_PID, id, NULL, WEXITED | WNOHANG | WNOWAIT, NULL);
}

void flusher_pause(void)
{
	int id;

	__atomic_add_fetch(&flusher->pauses, 1, __ATOMIC_SEQ_CST);
	while ((id = __atomic_load_n(&flusher->id, __ATOMIC_SEQ_CST))) {
		sys(SYS_futex, &flusher->pauses, FUTEX_WAKE, 1);
		wait_while(&flusher->id, id, 1);
	}
	id = LOAD(flusher->last_id);
	if (id)
		wait_until_reaped(id);
	STORE(flusher->last_id, 0);
}

void flusher_resume(void)
{
	/* A forked child returns through here, with no pause to end. */
	if (!flusher_is_paused())
		return;
	if (mode_is_on(QUEUING_MODES) || LOAD(flusher->has_run))
		STORE(flusher->not_before, read_clock(CLOCK_MONOTONIC) + REST_AFTER_PAUSE);
	__atomic_sub_fetch(&flusher->pauses, 1, __ATOMIC_SEQ_CST);
}

bool flusher_dismiss(void)
{
	if (!__atomic_exchange_n(&flusher->is_due, false, __ATOMIC_SEQ_CST))
		return false;
	STORE(flusher->is_dismissed, true);
	flusher_pause();
	STORE(flusher->is_dismissed, false);
	__atomic_sub_fetch(&flusher->pauses, 1, __ATOMIC_SEQ_CST);
	return true;
}
