// SPDX-License-Identifier: MIT
/* What only a Unix socket does. */
#include <sys/eventfd.h>

#include "linked.h"

static struct pair unix_pair(void)
{
	family = AF_UNIX;
	return linked_pair();
}

struct rights {
	size_t size;
	int level, type, fd;
};

TEST(a_descriptor_arrives_with_its_byte_and_after_earlier_ones, LOCAL)
{
	const struct pair pair = unix_pair();
	struct rights rights = { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS, eventfd(5, 0) };
	char bytes[16] = "!";
	struct iovec part = { bytes, 1 };
	struct msghdr message = { NULL, 0, &part, 1, &rights, sizeof(rights), 0 };
	uint64_t count = 0;

	say(pair.near, "before");
	CHECK_EQ(sendmsg(pair.near, &message, 0), 1);
	say(pair.near, "after");
	close(rights.fd);
	rights.fd = -1;
	part.iov_len = sizeof(bytes);
	CHECK_EQ(recvmsg(pair.far, &message, 0), 7);
	CHECK_EQ(strcmp(bytes, "before!"), 0);
	CHECK(read(rights.fd, &count, sizeof(count)) > 0 && count == 5);
	expect_text(pair.far, "after");
}

TEST(a_read_gives_its_senders_name_and_credentials, LOCAL)
{
	struct pair pair = unix_pair();
	struct name name = { .size = sizeof(name.path) };
	struct {
		size_t size;
		int level, type;
		struct ucred sender;
	} control = { 0 };
	char byte;
	struct msghdr message = {
		.msg_iov = &(struct iovec){ &byte, 1 }, 1, &control, sizeof(control)
	};

	say(pair.far, "x");
	CHECK_EQ(recvfrom(pair.near, &byte, 1, 0, &name.path, &name.size), 1);
	CHECK(name.size > sizeof(sa_family_t) && name.path.sun_family == AF_UNIX);
	pair = unix_pair();
	CHECK_OK(setsockopt(pair.far, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)));
	say(pair.near, "x");
	CHECK_EQ(recvmsg(pair.far, &message, 0), 1);
	CHECK_EQ(control.sender.pid, getpid());
}

TEST(a_close_breaks_the_pipe_at_once_and_unread_input_resets_it, LOCAL)
{
	struct pair pair = unix_pair();

	close(pair.far);
	CHECK_FAILS(send(pair.near, "x", 1, MSG_NOSIGNAL), EPIPE);
	expect_text(pair.near, "");
	pair = unix_pair();
	say(pair.near, "unread");
	close(pair.far);
	CHECK_FAILS(read(pair.near, &(char){ 0 }, 1), ECONNRESET);
}

static void speak_and_die(int fd)
{
	say(fd, "last words");
	sys(SYS_kill, getpid(), SIGKILL);
}

TEST(a_dead_peers_bytes_never_come_with_our_own_credentials, LOCAL)
{
	struct ucred peer;
	pid_t child, listeners;
	int fd;

	family = AF_UNIX;
	fd = serve_in_child(&child, speak_and_die);
	CHECK_OK(getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }));
	listeners = peer.pid;
	ask_until_linked(fd);
	say(fd, "x");
	CHECK_EQ(waitpid(child, NULL, 0), child);
	fd = dup(fd);
	CHECK_OK(getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }));
	CHECK(peer.pid == listeners || (!peer.pid && peer.uid == (uid_t)-1));
	expect_text(fd, "last words");
}

TEST(a_socket_that_is_shut_down_is_not_linked_again, LOCAL)
{
	const struct pair pair = unix_pair();

	say(pair.near, "request");
	CHECK_OK(shutdown(pair.near, SHUT_WR));
	for (int i = 0; i < 5000; i++) {
		say(pair.far, "a");
		expect_text(pair.near, "a");
	}
	expect_text(pair.far, "request");
	CHECK_FAILS(send(pair.near, "x", 1, MSG_NOSIGNAL), EPIPE);
	expect_text(pair.far, "");
}

static void speak_stop_and_listen(int fd)
{
	say(fd, "unwanted");
	sys(SYS_kill, getpid(), SIGSTOP);
	usleep(100000);
	expect_text(fd, "reply");
	_exit(EXIT_SUCCESS);
}

TEST(a_reader_that_shuts_down_its_input_can_still_write, LOCAL)
{
	pid_t child;
	int fd;

	family = AF_UNIX;
	fd = serve_in_child(&child, speak_stop_and_listen);
	ask_until_linked(fd);
	say(fd, "x");
	CHECK_EQ(waitpid(child, NULL, WUNTRACED), child);
	CHECK_OK(shutdown(fd, SHUT_RD));
	kill(child, SIGCONT);
	usleep(50000);
	say(fd, "reply");
	finish(child);
}

static void go_deaf(int fd)
{
	say(fd, "deaf");
	for (;;)
		pause();
}

TEST(a_write_to_a_killed_reader_leaves_the_reset_for_a_read, LOCAL)
{
	pid_t child;
	int fd;

	family = AF_UNIX;
	fd = serve_in_child(&child, go_deaf);
	ask_until_linked(fd);
	say(fd, "x");
	expect_text(fd, "deaf");
	say(fd, "unread");
	CHECK(!kill(child, SIGKILL) && waitpid(child, NULL, 0) == child);
	for (const long start = milliseconds_now();
	     send(fd, "x", 1, MSG_NOSIGNAL) > 0 && has_time_left(start);)
		usleep(10000);
	CHECK_EQ(errno, EPIPE);
	CHECK_FAILS(read(fd, &(char){ 0 }, 1), ECONNRESET);
}

TEST(an_end_of_an_unexpected_user_is_not_joined, LOCAL)
{
	struct name name;
	struct pair pair;
	int listener;

	family = AF_UNIX;
	listener = listen_anywhere(&name);
	pair.near = connect_to(&name);
	become_user(NOBODY);
	CHECK_OK(pair.far = accept(listener, NULL, NULL));
	usleep(110000);
	for (int i = 0; i < 3000; i++)
		CHECK(!exchange(pair));
	linked_pair();
}

TEST(the_receive_buffer_keeps_its_size_within_512_bytes, LOCAL)
{
	struct pair pair;
	int size = 30000;

	family = AF_UNIX;
	pair = open_pair();
	CHECK_OK(setsockopt(pair.far, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size)));
	heat(pair);
	CHECK_OK(getsockopt(pair.far, SOL_SOCKET, SO_RCVBUF, &size, &(socklen_t){ sizeof(size) }));
	CHECK_THAT(abs(size - 60000), <, 512);
}
