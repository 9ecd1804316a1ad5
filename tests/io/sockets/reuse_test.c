// SPDX-License-Identifier: MIT
/* A socket is closed some other way than by close(), and its number is used again. */
#include <linux/io_uring.h>

#include "at_work.h"

static struct io_uring_params ring;
static int ring_fd;

/* liburing makes its syscalls inline, and libuv through syscall(). */
#define RING_CALL(is_inline, ...) (is_inline ? sys(__VA_ARGS__) : syscall(__VA_ARGS__))

static void open_ring(bool is_inline)
{
	ring_fd = (int)RING_CALL(is_inline, SYS_io_uring_setup, 1, &ring);
	CHECK_OK(ring_fd);
}

static void close_through_ring(int fd, bool is_inline)
{
	const int access = PROT_READ | PROT_WRITE;
	char *queues = mmap(NULL, ring.sq_off.array + sizeof(int), access, MAP_SHARED, ring_fd, 0);
	struct io_uring_sqe *entry =
		mmap(NULL, sizeof(*entry), access, MAP_SHARED, ring_fd, IORING_OFF_SQES);

	CHECK(queues != MAP_FAILED && entry != MAP_FAILED);
	*entry = (struct io_uring_sqe){ .opcode = IORING_OP_CLOSE, .fd = fd };
	__atomic_add_fetch((unsigned int *)(queues + ring.sq_off.tail), 1, __ATOMIC_RELEASE);
	CHECK_EQ(RING_CALL(is_inline, SYS_io_uring_enter, ring_fd, 1, 1, IORING_ENTER_GETEVENTS,
			   NULL, 0),
		 1);
	CHECK_EQ(sys(SYS_fcntl, fd, F_GETFD), -EBADF);
}

/* Fills the gaps below @fd, so that it is the next number. */
static void make_next(int fd)
{
	long spare;

	while ((spare = sys(SYS_dup, STDERR_FILENO)) < fd)
		CHECK_OK(spare);
	CHECK_EQ(spare, fd);
	sys(SYS_close, spare);
}

static void expect_writes_to_reach_file(int fd)
{
	char got[16] = "";

	CHECK_EQ(write(fd, "record", 6), 6);
	CHECK_EQ(sys(SYS_pread64, fd, got, sizeof(got), 0), 6);
	end_turn();
	CHECK_EQ(sys(SYS_pread64, fd, got, sizeof(got), 0), 6);
	CHECK_EQ(strcmp(got, "record"), 0);
}

static void reuse_for_a_file(int fd)
{
	make_next(fd);
	CHECK_EQ(open(SCRATCH, O_TMPFILE | O_RDWR, 0600), fd);
	expect_writes_to_reach_file(fd);
}

TEST(a_close_through_a_ring_made_by_number_loses_nothing, IO("coalesce,batch"))
{
	start_queued();
	open_ring(false);
	close_through_ring(fds[0], false);
	reuse_for_a_file(fds[0]);
	expect_answers();
	expect_at_peer(0, "");
}

TEST(a_file_gets_its_writes_after_a_close_through_an_unseen_ring, IO("coalesce,batch"))
{
	start_queued();
	open_ring(true);
	close_through_ring(fds[0], true);
	reuse_for_a_file(fds[0]);
}

TEST(a_new_peer_gets_nothing_of_a_socket_closed_through_an_unseen_ring, IO("coalesce,batch"))
{
	struct sockaddr_in name;
	int listener = bound_socket(SOCK_STREAM, &name);
	int peer = (int)sys(SYS_socket, AF_INET, SOCK_STREAM, 0);

	CHECK(!listen(listener, 1) && !sys(SYS_connect, peer, &name, sizeof(name)));
	start_queued();
	open_ring(true);
	close_through_ring(fds[0], true);
	make_next(fds[0]);
	CHECK_EQ(accept4(listener, NULL, NULL, SOCK_NONBLOCK), fds[0]);
	CHECK_EQ(write(fds[0], "n", 1), 1);
	close(fds[0]);
	peers[0] = peer;
	expect_at_peer(0, "n");
	expect_at_peer(0, "");
}

TEST(a_program_that_starts_with_an_unseen_ring_is_not_batched, IO("batch"))
{
	CHECK_IN_CHILD(start_queued(), 0);
	open_ring(true);
	connect_all();
	CHECK(!gets_queued(FEW_TURNS));
}

TEST(a_file_gets_its_writes_after_a_close_through_stdio, IO("coalesce,batch"))
{
	FILE *stream;

	start_queued();
	stream = fdopen(fds[0], "w");
	CHECK(stream && fputs("b", stream) >= 0 && !fclose(stream));
	reuse_for_a_file(fds[0]);
	expect_at_peer(0, "ab");
	expect_at_peer(0, "");
}

TEST(a_file_gets_its_writes_after_freopen, IO("coalesce,batch"))
{
	FILE *stream;

	start_queued();
	stream = freopen(SCRATCH "/reopened", "w+", fdopen(fds[0], "w"));
	CHECK(stream && fileno(stream) == fds[0]);
	expect_writes_to_reach_file(fds[0]);
	expect_at_peer(0, "a");
	expect_at_peer(0, "");
	fclose(stream);
}

static void reconnect_in_a_table_of_our_own(bool is_by_number)
{
	int old_peers[CONNECTIONS];

	start_queued();
	CHECK_OK(is_by_number ? syscall(SYS_unshare, CLONE_FILES) : unshare(CLONE_FILES));
	expect_answers();
	for (int i = 0; i < CONNECTIONS; i++)
		old_peers[i] = (int)sys(SYS_fcntl, peers[i], F_DUPFD, 100);
	disconnect_all();
	connect_all();
	/* The last answers are waited for unseen, so only the library's thread could send them. */
	if (!gets_queued(FEW_TURNS))
		serve_a_turn();
	expect_answers();
	for (int i = 0; i < CONNECTIONS; i++) {
		peers[i] = old_peers[i];
		expect_at_peer(i, "");
	}
}

TEST(replies_reach_their_own_peers_after_unsharing_the_descriptors, IO("coalesce,batch"))
{
	for (int is_by_number = 0; is_by_number < 2; is_by_number++)
		CHECK_IN_CHILD(reconnect_in_a_table_of_our_own(is_by_number), is_by_number);
}
