/* SPDX-License-Identifier: MIT */
/*
 * How the *_test.c files test each row of io/wrapped.h. Include this first.
 *
 * A test calls the row's symbol on a busy server that has output queued. Only the program's own
 * thread flushes through the ring, so an io_uring_enter in the spy's count is the wrapper's work
 * and never the flusher's. The flusher can only get there first and hide it, so a test has several
 * attempts, each in a new process.
 */
#ifndef BYSYSCALL_TEST_WRAPPERS_H
#define BYSYSCALL_TEST_WRAPPERS_H

#undef _FORTIFY_SOURCE

#include <stdarg.h>

#include "../sockets/busy.h"
#include "io/wrapped.h"

#define ATTEMPTS 40
#define EXIT_UNSEEN 3

/* The socket that a call is about. No descriptor of the server's is higher. */
#define LAST (CONNECTIONS - 1)
#define SUBJECT fds[LAST]

/* More than a released socket takes to be managed again. */
#define TURNS_TO_RECOVER 100

/* More words and more doubles than either architecture has registers for. */
#define FORMAT "%d %g %d %g %d %g %d %g %d %g %d %g %d %g %d %g %d %g %s %g %Lg"
#define ARGUMENTS \
	1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5, 5.5, 6, 6.5, 7, 7.5, 8, 8.5, 9, 9.5, "ten", 10.5, 11.5L
#define FORMATTED "1 1.5 2 2.5 3 3.5 4 4.5 5 5.5 6 6.5 7 7.5 8 8.5 9 9.5 ten 10.5 11.5"

/* Makes a call, and returns whether its result is right. @list holds ARGUMENTS. */
typedef bool wrapper_call(va_list list);
/* Returns whether the call was seen to have its effect. */
typedef bool behaviour(wrapper_call *call);

/*
 * @expression calls wrapper(), which is the linker's @symbol with the type of @name: never a
 * builtin, a macro or an inline definition.
 */
#define DEFINE_CALL(label, name, symbol, expression)                       \
	extern __typeof__(name) symbol_##label __asm__(symbol);            \
	static bool call_##label(va_list list __attribute__((unused)))     \
	{                                                                  \
		__typeof__(name) *volatile const wrapper = symbol_##label; \
                                                                           \
		return (expression);                                       \
	}

#define WRAPPER_AS(label, name, symbol, effect, expression) \
	DEFINE_CALL(label, name, symbol, expression)        \
	TEST(label##_##effect, IO("batch"))                 \
	{                                                   \
		expect_seen(effect, call_##label);          \
	}

#define WRAPPER(name, effect, expression) WRAPPER_AS(name, name, #name, effect, expression)

/* A row without a test does not build. */
#define HAS_TEST(name, ...) _Static_assert(sizeof(&call_##name), #name);

/* Made before the server is busy, since making them would flush. */
static int pipe_ends[2], file, listener;
static FILE *stream; /* on the pipe */

static const struct timespec no_time;

static inline bool invoke(wrapper_call *call, ...)
{
	va_list list;
	bool is_right;

	va_start(list, call);
	is_right = call(list);
	va_end(list);
	return is_right;
}

static inline struct spy_cell *spy_on(wrapper_call *call)
{
	struct spy_cell *cell = spy_begin();

	CHECK(invoke(call, ARGUMENTS));
	spy_end(cell);
	return cell;
}

static inline void make_fixtures(void)
{
	struct sockaddr_in name;

	signal(SIGPIPE, SIG_IGN);
	CHECK_OK(pipe2(pipe_ends, O_NONBLOCK));
	stream = fdopen(pipe_ends[1], "w");
	file = memfd_create("file", 0);
	CHECK(stream && write(file, "x", 1) == 1);
	listener = bound_socket(SOCK_STREAM, &name);
	CHECK_OK(listen(listener, 1));
	CHECK_OK(sys(SYS_connect, sys(SYS_socket, AF_INET, SOCK_STREAM, 0), &name, sizeof(name)));
}

static inline void expect_seen(behaviour *effect, wrapper_call *call)
{
	int status = W_EXITCODE(EXIT_UNSEEN, 0);

	if (sys(SYS_io_uring_setup, 0, NULL) != -EFAULT)
		skip("the kernel denies io_uring");
	for (int i = 0; i < ATTEMPTS && status == W_EXITCODE(EXIT_UNSEEN, 0); i++) {
		pid_t child = fork();

		if (!child) {
			make_fixtures();
			sys(SYS_exit_group, effect(call) ? EXIT_SUCCESS : EXIT_UNSEEN);
		}
		CHECK_EQ(waitpid(child, &status, 0), child);
	}
	CHECK_THAT(status, !=, W_EXITCODE(EXIT_UNSEEN, 0));
	CHECK_EQ(status, 0);
}

static inline bool call_flushes(wrapper_call *call)
{
	return spy_count(spy_on(call), SYS_io_uring_enter);
}

static inline bool write_is_queued(int fd)
{
	struct spy_cell *cell = spy_begin();
	ssize_t result = write(fd, "x", 1);

	spy_end(cell);
	return result == 1 && !spy_count(cell, SYS_write) && !spy_count(cell, SYS_sendto);
}

static inline void make_all_readable(void)
{
	for (int i = 0; i < CONNECTIONS; i++)
		CHECK(sys(SYS_write, peers[i], "q", 1) == 1 &&
		      becomes_readable(fds[i], STALL_MILLISECONDS));
}

static inline void drain(int peer)
{
	char bytes[64];

	sys(SYS_recvfrom, peer, bytes, sizeof(bytes), MSG_DONTWAIT);
}

/* Writes to each of the server's sockets. Returns a bit for each whose write was queued. */
static inline unsigned int write_a_turn(void)
{
	unsigned int queued = 0;

	waiter_wait(&waiter);
	for (int i = 0; i < CONNECTIONS; i++) {
		queued |= write_is_queued(fds[i]) << i;
		drain(peers[i]);
	}
	return queued;
}

/* These sockets are queued for again, and no others. A new one shows that the mode is at work. */
static inline void expect_queued_again(unsigned int expected)
{
	int peer, fresh = connect_pair(&peer, 0);
	unsigned int queued = 0;

	make_all_readable();
	for (int good_turns = 0; good_turns < TURNS_TO_RECOVER || queued != expected;) {
		bool is_good = true;

		queued |= write_a_turn();
		CHECK_EQ(queued & ~expected, 0);
		/* Enough for each flush to pay. */
		for (int i = 0; i < CONNECTIONS / 2; i++)
			is_good &= write_is_queued(fresh);
		drain(peer);
		good_turns += is_good;
		CHECK(good_turns < TURNS);
	}
}

static inline bool flushes(wrapper_call *call)
{
	start_queued();
	if (!call_flushes(call))
		return false;
	expect_answers();
	return true;
}

static inline bool call_releases_subject(wrapper_call *call)
{
	return call_flushes(call) && !write_is_queued(SUBJECT) && write_is_queued(fds[0]);
}

static inline bool releases_its_socket(wrapper_call *call)
{
	start_queued();
	if (!call_releases_subject(call))
		return false;
	expect_answers();
	return true;
}

static inline bool releases_its_socket_for_a_while(wrapper_call *call)
{
	if (!releases_its_socket(call))
		return false;
	expect_queued_again((1 << CONNECTIONS) - 1);
	return true;
}

static inline bool releases_its_socket_for_good(wrapper_call *call)
{
	if (!releases_its_socket(call))
		return false;
	expect_queued_again((1 << LAST) - 1);
	return true;
}

static inline bool releases_every_socket(wrapper_call *call)
{
	if (!flushes(call))
		return false;
	expect_queued_again(0);
	return true;
}

static inline bool stands_aside(wrapper_call *call)
{
	start_queued();
	if (!call_flushes(call))
		return false;
	expect_answers();
	CHECK(!gets_queued(TURNS_TO_RECOVER));
	return true;
}

/* Closes @fd unseen, and fills the gaps below it, so that the next descriptor gets its number. */
static inline void vacate(int fd)
{
	long filler;

	CHECK_OK(sys(SYS_close, fd));
	while ((filler = sys(SYS_dup, file)) != fd)
		CHECK(filler >= 0 && filler < fd);
	CHECK_OK(sys(SYS_close, fd));
}

static inline bool forgets_the_old_socket(wrapper_call *call)
{
	start_queued();
	vacate(SUBJECT);
	return call_releases_subject(call);
}

static inline bool flushes_and_ends_with(wrapper_call *call, int expected_status)
{
	struct spy_cell **cell = mmap(NULL, sizeof(void *), PROT_READ | PROT_WRITE,
				      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child = fork();
	int status;

	if (!child) {
		sys(SYS_prctl, PR_SET_DUMPABLE, 0);
		start_queued();
		*cell = spy_begin();
		invoke(call, ARGUMENTS);
		CHECK(!"the call returned");
	}
	CHECK_EQ(waitpid(child, &status, 0), child);
	CHECK_EQ(status & ~WCOREFLAG, expected_status);
	return spy_count(*cell, SYS_io_uring_enter);
}

/* Not 0, which a mistake could give too. */
#define LAST_STATUS 42

static inline bool flushes_before_the_end(wrapper_call *call)
{
	return flushes_and_ends_with(call, W_EXITCODE(LAST_STATUS, 0));
}

static inline bool exits_with_last_status(pid_t child)
{
	int status = 0;

	return sys(SYS_wait4, child, &status, 0, NULL) == child &&
	       status == W_EXITCODE(LAST_STATUS, 0);
}

#endif
