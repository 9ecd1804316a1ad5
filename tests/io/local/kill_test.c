// SPDX-License-Identifier: MIT
/* Bytes that a write has accepted outlive their writer, however they are then read. */
#include <sys/ptrace.h>

#include "linked.h"

#define LONG_WRITE 40000

static void speak_and_die(int fd)
{
	say(fd, "last words");
	sys(SYS_kill, getpid(), SIGKILL);
}

/* The child has died with its bytes in the lane. */
static int connection_to_the_dead(void)
{
	for (const long start = milliseconds_now(); has_time_left(start);) {
		pid_t child;
		const int fd = serve_in_child(&child, speak_and_die);
		int queued = -1;

		ask_until_linked(fd);
		say(fd, "x");
		CHECK_EQ(waitpid(child, NULL, 0), child);
		CHECK_OK(sys(SYS_ioctl, fd, FIONREAD, &queued));
		if (!queued)
			return fd;
		close(fd);
	}
	return -1;
}

static void expect_last_words(int fd)
{
	expect_text(fd, "last words");
	expect_text(fd, "");
}

TEST_BOTH(a_dead_writers_bytes_reach_every_kind_of_reader)
{
	char line[32] = "";
	int fd;

	expect_last_words(connection_to_the_dead());
	expect_last_words(dup(connection_to_the_dead()));

	fd = connection_to_the_dead();
	CHECK_IN_CHILD(expect_last_words(fd), 0);

	fd = connection_to_the_dead();
	CHECK_EQ(recv(fd, line, sizeof(line), MSG_PEEK), 10);
	expect_last_words(fd);

	CHECK(fgets(line, sizeof(line), fdopen(connection_to_the_dead(), "r")));
	CHECK_EQ(strcmp(line, "last words"), 0);

	fd = connection_to_the_dead();
	CHECK_IN_CHILD((dup2(fd, 0), execlp("grep", "grep", "-qx", "last words", NULL), _exit(1)),
		       1);
}

TEST_BOTH(a_dead_writers_socket_stays_in_its_epoll_sets)
{
	const int fd = connection_to_the_dead(), sets[] = { epoll_create1(0), epoll_create1(0) };
	struct epoll_event event = { EPOLLIN, { .u32 = 7 } };

	CHECK_OK(fcntl(fd, F_SETFL, O_NONBLOCK));
	CHECK_OK(fcntl(fd, F_SETFD, FD_CLOEXEC));
	for (int i = 0; i < 2; i++)
		CHECK_OK(epoll_ctl(sets[i], EPOLL_CTL_ADD, fd, &event));
	for (int i = 0; i < 2; i++)
		CHECK(epoll_wait(sets[i], &event, 1, 0) == 1 && event.data.u32 == 7);
	CHECK((fcntl(fd, F_GETFL) & O_NONBLOCK) && fcntl(fd, F_GETFD) == FD_CLOEXEC);
	expect_last_words(fd);
}

static void ignore_it(int fd)
{
	say(fd, "deaf");
	for (;;)
		pause();
}

TEST_BOTH(a_reader_that_is_killed_with_input_unread_resets_the_connection)
{
	pid_t child;
	const int fd = serve_in_child(&child, ignore_it);

	ask_until_linked(fd);
	say(fd, "x");
	expect_text(fd, "deaf");
	say(fd, "unread");
	kill(child, SIGKILL);
	CHECK_EQ(waitpid(child, NULL, 0), child);
	CHECK_FAILS(read(fd, &(char){ 0 }, 1), ECONNRESET);
	CHECK_FAILS(send(fd, "x", 1, MSG_NOSIGNAL), EPIPE);
}

static volatile int *accepted;

/* The long write takes the others back. */
static void write_while_traced(int fd)
{
	static char bytes[LONG_WRITE];

	memset(bytes, 'z', sizeof(bytes));
	say(fd, "a");
	*accepted = 1;
	if (sys(SYS_ptrace, PTRACE_TRACEME, 0, 0, 0))
		_exit(EXIT_SKIPPED);
	sys(SYS_tgkill, getpid(), sys(SYS_gettid), SIGSTOP);
	say(fd, "b");
	*accepted = 2;
	*accepted += (int)write(fd, bytes, sizeof(bytes));
	_exit(EXIT_SUCCESS);
}

/* Returns false if the child has ended before that. */
static bool kill_after(pid_t child, int instructions)
{
	int status;

	while (waitpid(child, &status, 0) == child && WIFSTOPPED(status) && instructions--)
		CHECK_OK(sys(SYS_ptrace, PTRACE_SINGLESTEP, child, 0, 0));
	if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SKIPPED)
		skip("it may not be traced");
	if (!WIFSTOPPED(status) || *accepted > 2)
		instructions = 0;
	if (WIFSTOPPED(status))
		CHECK(!kill(child, SIGKILL) && waitpid(child, NULL, 0) == child);
	return instructions < 0;
}

TEST_BOTH(a_writer_may_be_killed_at_any_instruction)
{
	const int stride = getenv("IN_GUEST") ? 397 : 53;
	bool was_killed = true;

	accepted = mmap(NULL, sizeof(*accepted), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			-1, 0);
	for (int instructions = (int)(test_seed() % stride); was_killed; instructions += stride) {
		static char got[2 * LONG_WRITE];
		pid_t child;
		const int fd = serve_in_child(&child, write_while_traced);
		long size = 0, part;

		ask_until_linked(fd);
		say(fd, "x");
		was_killed = kill_after(child, instructions);
		while ((part = read(fd, got + size, sizeof(got) - size)) > 0)
			size += part;
		CHECK_THAT(size, >=, *accepted);
		CHECK_THAT(size, <=, 2 + LONG_WRITE);
		for (long i = 0; i < size; i++)
			CHECK_EQ(got[i], "abz"[i < 2 ? i : 2]);
		close(fd);
	}
}

static void speak_and_wait(int fd)
{
	say(fd, "last words");
	sys(SYS_ppoll, NULL, 0, NULL, NULL);
}

/* Each peek waits for its writer's flusher. */
TEST(many_waits_for_running_writers_lose_nothing, LOCAL)
{
	for (int i = 0; i < (getenv("IN_GUEST") ? 3 : 20); i++) {
		pid_t child;
		const int fd = serve_in_child(&child, speak_and_wait);

		for (int j = 0; j < 300; j++)
			ask(fd);
		say(fd, "x");
		CHECK_EQ(recv(fd, &(char){ 0 }, 1, MSG_PEEK), 1);
		CHECK(!kill(child, SIGKILL) && waitpid(child, NULL, 0) == child);
		expect_last_words(fd);
		close(fd);
	}
}

static void speak_and_stop(int fd)
{
	say(fd, "stopped");
	sys(SYS_kill, getpid(), SIGSTOP);
}

TEST_BOTH(a_stopped_writer_holds_up_no_fork_and_loses_nothing)
{
	pid_t child;
	const int fd = serve_in_child(&child, speak_and_stop);

	ask_until_linked(fd);
	say(fd, "x");
	CHECK_EQ(waitpid(child, NULL, WUNTRACED), child);
	CHECK_IN_CHILD((void)0, 0);
	kill(child, SIGCONT);
	expect_text(fd, "stopped");
}
