// SPDX-License-Identifier: MIT
/* The thread that flushes for a loop that blocks where we cannot see, and when it is started. */
#include <pthread.h>
#include <signal.h>

#include "anchor.h"
#include "sockets.h"

#define WATCHDOG_TICK (2 * MILLISECOND)
#define WATCHDOG_IDLE_TICKS 100
#define WATCHDOG_STACK (256 * 1024)

/* A thread is not worth starting for less. */
#define BURST_EVENTS 64
#define BURST_TIME (100 * MILLISECOND)

bool loop_may_hold(struct loop *loop)
{
	STORE(loop->wants_to_hold, true);
	return LOAD(shared->has_watchdog) && !LOAD(has_stopped);
}

/* Returns whether any loop has wanted to hold something since the last tick. */
static bool flush_stalled(void)
{
	bool is_needed = false;

	for (struct loop *loop = shared->loops; loop < shared->loops + MOST_LOOPS; loop++) {
		unsigned int turn = LOAD(loop->turn);

		if (!LOAD(loop->owner))
			continue;
		if (turn == loop->turn_at_tick)
			loop_settle_unless_in_use(loop);
		is_needed |= __atomic_exchange_n(&loop->wants_to_hold, false, __ATOMIC_RELAXED);
		loop->turn_at_tick = turn;
	}
	return is_needed;
}

static void end_watch(void)
{
	__atomic_store_n(&shared->has_watchdog, false, __ATOMIC_SEQ_CST);
	loops_synchronise();
	process_ending();
}

/* It ends when nothing is held, so that it keeps no process alive, and wakes no idle CPU. */
static void *keep_watch(void *unused)
{
	STORE(shared->watchdog_id, (int)sys(SYS_gettid));
	sys(SYS_prctl, PR_SET_NAME, "bysyscall-io");
	for (int idle = 0; idle < WATCHDOG_IDLE_TICKS && !LOAD(has_stopped);
	     idle = flush_stalled() ? 0 : idle + 1)
		sys(SYS_nanosleep, &(struct timespec){ .tv_nsec = WATCHDOG_TICK }, NULL);
	end_watch();
	return unused;
}

/* Bounded, since it may be waiting for a lock that a signal has caught us holding. */
void watchdog_await_end(void)
{
	for (int tick = 0; tick < WATCHDOG_IDLE_TICKS; tick++) {
		int id = LOAD(shared->watchdog_id);

		if (!LOAD(shared->has_watchdog) && (!id || sys(SYS_tgkill, sys(SYS_getpid), id, 0)))
			return;
		sys(SYS_nanosleep, &(struct timespec){ .tv_nsec = WATCHDOG_TICK }, NULL);
	}
}

/* Threads and io_uring are what filters most often forbid. A server's filter permits prctl(). */
bool may_use_new_syscalls(void)
{
	if (LOAD(has_stopped))
		return false;
	if (options.allow_seccomp || (!seccomp_forbids() && !sys(SYS_prctl, PR_GET_SECCOMP)))
		return true;
	STORE(has_stopped, true);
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

	if (!__atomic_exchange_n(&shared->has_watchdog, true, __ATOMIC_SEQ_CST)) {
		sigfillset(&all);
		pthread_attr_init(&attributes);
		pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
		pthread_attr_setstacksize(&attributes, WATCHDOG_STACK);
		pthread_attr_setsigmask_np(&attributes, &all);
		if (pthread_create(&thread, &attributes, keep_watch, NULL))
			end_watch();
		pthread_attr_destroy(&attributes);
	}
	errno = saved_errno;
}

/* There pthread_create() could deadlock. The sign is that a signal with a handler is blocked. */
static bool seems_in_handler(void)
{
	struct sigaction action;
	uint64_t blocked = 0;

	sys(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &blocked, sizeof(blocked));
	for (; blocked; blocked &= blocked - 1)
		if (!sys(SYS_rt_sigaction, __builtin_ctzll(blocked) + 1, NULL, &action,
			 sizeof(blocked)) &&
		    action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN)
			return true;
	return false;
}

static void end_burst(struct loop *loop, bool may_be_in_handler)
{
	uint64_t now = read_clock(CLOCK_MONOTONIC);

	if (now - loop->burst_start < BURST_TIME && may_use_new_syscalls() &&
	    !(may_be_in_handler && seems_in_handler()))
		start_watchdog();
	loop->burst_start = now;
	loop->burst_events = 0;
	STORE(loop->wants_to_hold, false);
}

struct loop *loop_begin_turn(int ready, bool may_be_in_handler)
{
	struct loop *loop = loop_own() ?: loop_create();

	if (!loop)
		return NULL;
	loop->is_busy = ready >= BUSY_TURN;
	STORE(loop->turn, loop->turn + 1);
	if (LOAD(loop->wants_to_hold) && !LOAD(shared->has_watchdog) &&
	    (loop->burst_events += ready) >= BURST_EVENTS)
		end_burst(loop, may_be_in_handler);
	return loop;
}
