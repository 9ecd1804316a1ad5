// SPDX-License-Identifier: MIT
/* Steps in which a handler or a thread strikes at no fixed point. The peers check the streams. */
#include <linux/futex.h>
#include <pthread.h>
#include <sys/time.h>

#include "program.h"

#define MOST_RACING_WRITES 2000

static struct slot *handler_slot;
static bool handler_forks;
static volatile sig_atomic_t failures;
static int race_stage;
static long helper_id;

/* Only on these must every write succeed. */
static bool is_healthy(const struct slot *slot)
{
	const struct connection *connection = connection_of(slot);

	return slot->is_open && !connection->is_tiny && !connection->peer_is_gone &&
	       !connection->is_shut_for_writing;
}

static long write_some(struct slot *slot, int fd, size_t size)
{
	struct connection *connection = connection_of(slot);
	long result = RESULT(write(fd, output_text(connection, connection->accepted), size));

	connection->has_burst = true;
	if (result > 0)
		connection->accepted += result;
	return result;
}

static void interrupt(int number UNUSED)
{
	int saved_errno = errno, status = 0;

	failures += write_some(handler_slot, handler_slot->fd, 3) != 3;
	if (handler_forks) {
		pid_t child = fork();

		if (!child)
			_exit(EXIT_SUCCESS);
		failures += waitpid(child, &status, 0) != child || status;
		handler_forks = false;
	}
	errno = saved_errno;
}

static int find_healthy(struct slot *slots[STREAM_SLOTS], struct pollfd fds[STREAM_SLOTS])
{
	int count = 0;

	for (struct slot *slot = state->slots; slot < state->slots + STREAM_SLOTS; slot++) {
		if (!is_healthy(slot))
			continue;
		fds[count] = (struct pollfd){ slot->fd, POLLOUT, 0 };
		slots[count++] = slot;
	}
	return count;
}

/* interrupted-writes TURNS [fork]: a timer's handler writes to one socket, the loop to the rest. */
bool do_interrupted_writes(const struct step *step)
{
	struct slot *slots[STREAM_SLOTS];
	struct pollfd fds[STREAM_SLOTS];
	long turns = MIN(step->numbers[0], 100);
	const int count = find_healthy(slots, fds);

	if (!count || sys(SYS_gettid) == worker_id)
		return false;
	handler_slot = slots[0];
	failures = write_some(handler_slot, handler_slot->fd, 1) != 1;
	signal(SIGALRM, interrupt);
	for (long turn = 0; turn < turns; turn++) {
		if (turn == turns * 3 / 4)
			handler_forks = has(step, "fork");
		/* Once a turn, so that a slow machine still gets on. */
		sys(SYS_setitimer, ITIMER_REAL,
		    &(struct itimerval){ .it_value.tv_usec = 1 + turn * 7 % 60 });
		poll(fds, count, 0);
		for (int i = 1; i < count; i++)
			if (write_some(slots[i], slots[i]->fd, 10) != 10)
				failures++;
	}
	sys(SYS_setitimer, ITIMER_REAL, &(struct itimerval){ 0 });
	poll(NULL, 0, 0);
	observe(" failures=%d", failures);
	return true;
}

static volatile sig_atomic_t handled_by;

static void note_thread(int number UNUSED)
{
	handled_by = (int)sys(SYS_gettid);
}

static void *stand_by(void *unused)
{
	helper_id = sys(SYS_gettid);
	__atomic_store_n(&race_stage, 1, __ATOMIC_RELEASE);
	while (__atomic_load_n(&race_stage, __ATOMIC_ACQUIRE) != 2)
		sys(SYS_futex, &race_stage, FUTEX_WAIT_PRIVATE, 1);
	return unused;
}

/* timed-writes TURNS: each turn has a signal, which another thread could take too. */
bool do_timed_writes(const struct step *step)
{
	struct slot *slots[STREAM_SLOTS];
	struct pollfd fds[STREAM_SLOTS];
	const int count = find_healthy(slots, fds);
	bool is_steered = false;
	pthread_t bystander;

	if (sys(SYS_gettid) == worker_id)
		return false;
	race_stage = 0;
	signal(SIGALRM, note_thread);
	MUST(-pthread_create(&bystander, NULL, stand_by, NULL));
	while (!__atomic_load_n(&race_stage, __ATOMIC_ACQUIRE))
		sys(SYS_sched_yield);
	for (long turn = 0; turn < MIN(step->numbers[0], 100); turn++) {
		handled_by = 0;
		poll(fds, count, 0);
		for (int i = 0; i < count; i++)
			write_some(slots[i], slots[i]->fd, 10);
		sys(SYS_setitimer, ITIMER_REAL,
		    &(struct itimerval){ .it_value.tv_usec = 1 + turn * 7 % 60 });
		while (!handled_by)
			poll(NULL, 0, 0);
		is_steered |= handled_by != sys(SYS_gettid);
	}
	poll(NULL, 0, 0);
	__atomic_store_n(&race_stage, 2, __ATOMIC_RELEASE);
	sys(SYS_futex, &race_stage, FUTEX_WAKE_PRIVATE, 1);
	join_thread(bystander, helper_id);
	observe(" steered=%d", is_steered);
	return true;
}

/* reuse-unseen SLOT: a stranger's connection takes its number, and must get nothing. */
bool do_reuse_unseen(const struct step *step)
{
	const long listener = MUST(sys(SYS_socket, AF_INET, SOCK_STREAM, 0));
	const long stranger = MUST(sys(SYS_socket, AF_INET, SOCK_STREAM, 0));
	struct sockaddr_in name = loopback(0);

	MUST(sys(SYS_bind, listener, &name, sizeof(name)));
	MUST(sys(SYS_listen, listener, 1));
	MUST(sys(SYS_getsockname, listener, &name, &(socklen_t){ sizeof(name) }));
	MUST(sys(SYS_connect, stranger, &name, sizeof(name)));
	move_descriptor(sys(SYS_accept4, listener, NULL, NULL, 0), step->slot->fd);
	poll(NULL, 0, 0);
	await_loopback();
	if (sys(SYS_recvfrom, stranger, &(char){ 0 }, 1, MSG_DONTWAIT) != -EAGAIN)
		observe(" wrong=1");
	/* What the old peer gets is no longer promised. */
	connection_of(step->slot)->peer_is_gone = true;
	close_slot(step->slot);
	sys(SYS_close, stranger);
	sys(SYS_close, listener);
	return true;
}

static void *close_when_told(void *slot)
{
	helper_id = sys(SYS_gettid);
	__atomic_store_n(&race_stage, 1, __ATOMIC_RELEASE);
	while (__atomic_load_n(&race_stage, __ATOMIC_ACQUIRE) != 2)
		sys(SYS_sched_yield);
	close_slot(slot);
	return NULL;
}

/* racing-close SLOT: a second thread closes the socket while this one writes to it. */
bool do_racing_close(const struct step *step)
{
	int fd = step->slot->fd;
	pthread_t closer;
	long result = 1;

	if (!is_healthy(step->slot))
		return false;
	race_stage = 0;
	MUST(-pthread_create(&closer, NULL, close_when_told, step->slot));
	while (!__atomic_load_n(&race_stage, __ATOMIC_ACQUIRE))
		sys(SYS_sched_yield);
	__atomic_store_n(&race_stage, 2, __ATOMIC_RELEASE);
	for (int i = 0; i < MOST_RACING_WRITES && result == 1; i++)
		result = write_some(step->slot, fd, 1);
	join_thread(closer, helper_id);
	observe_result("result", result == 1 ? -EBADF : result);
	return true;
}
