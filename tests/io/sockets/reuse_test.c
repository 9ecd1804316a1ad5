// SPDX-License-Identifier: MIT
/* A socket is closed some other way than by close(), and its number is used again. */
#include "at_work.h"

#include "../ring.h"

static struct ring ring;

static void close_through_ring(int fd)
{
	ring_push(&ring, (struct io_uring_sqe){ .opcode = IORING_OP_CLOSE, .fd = fd });
	CHECK_EQ(ring_finish(&ring), 0);
}

/* Returns the peer of a connection that waits to be accepted from @listener. */
static int connect_stranger(int *listener)
{
	const int peer = (int)sys(SYS_socket, AF_INET, SOCK_STREAM, 0);
	struct sockaddr_in name;

	*listener = bound_socket(SOCK_STREAM, &name);
	CHECK(!listen(*listener, 1) && !sys(SYS_connect, peer, &name, sizeof(name)));
	return peer;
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
	/* As libuv does. */
	close((int)syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){ 0 }));
	ring_open(&ring, 0);
	close_through_ring(fds[0]);
	reuse_for_a_file(fds[0]);
	expect_answers();
	expect_at_peer(0, "");
}

TEST(a_file_gets_its_writes_after_a_close_through_an_unseen_ring, IO("coalesce,batch"))
{
	start_queued();
	ring_open(&ring, 0);
	close_through_ring(fds[0]);
	reuse_for_a_file(fds[0]);
}

TEST(a_new_peer_gets_nothing_of_a_socket_closed_through_an_unseen_ring, IO("coalesce,batch"))
{
	int listener, peer = connect_stranger(&listener);

	start_queued();
	ring_open(&ring, 0);
	close_through_ring(fds[0]);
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
	ring_open(&ring, 0);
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

static void replace_unseen(int fd, long by)
{
	CHECK_EQ(sys(SYS_dup3, by, fd, 0), fd);
}

static void expect_stranger_spared(void (*flush)(void))
{
	int listener, stranger = connect_stranger(&listener);
	const long accepted = sys(SYS_accept4, listener, NULL, NULL, 0);
	char got[8] = "";

	CHECK_EQ(sys(SYS_write, stranger, "hello", 5), 5);
	start_queued();
	replace_unseen(fds[0], accepted);
	flush();
	CHECK_EQ(write(fds[0], "n", 1), 1);
	end_turn();
	peers[0] = stranger;
	expect_at_peer(0, "n");
	CHECK(read(fds[0], got, sizeof(got)) == 5 && !strcmp(got, "hello"));
}

static void leave_to_flusher(void)
{
	expect_at_peer(CONNECTIONS - 1, "a");
}

TEST(a_socket_that_takes_a_number_unseen_gets_no_output_and_loses_no_input, IO("coalesce,batch"))
{
	CHECK_IN_CHILD(expect_stranger_spared(end_turn), 0);
	CHECK_IN_CHILD(expect_stranger_spared(leave_to_flusher), 1);
}

TEST(nor_does_another_socket_of_the_same_loop, IO("batch"))
{
	start_queued();
	replace_unseen(fds[0], fds[1]);
	end_turn();
	CHECK_EQ(sys(SYS_write, fds[1], "n", 1), 1);
	expect_at_peer(1, "an");
}

TEST(a_stream_that_takes_a_datagram_sockets_number_gets_no_replies, IO("udp"))
{
	int listener;

	peers[0] = connect_stranger(&listener);
	start_queued_replies();
	replace_unseen(udp.server, sys(SYS_accept4, listener, NULL, NULL, 0));
	end_turn();
	CHECK_EQ(sys(SYS_write, udp.server, "n", 1), 1);
	expect_at_peer(0, "n");
}

static long swapped[2];

static void swap_for_ever(void)
{
	for (unsigned int i = 0;; i++)
		replace_unseen(fds[0], swapped[i % 2]);
}

/* The number keeps changing hands, so it often does between a flush's check and its send. */
static void race_with_flush(int stranger)
{
	start_queued();
	end_turn();
	expect_answers();
	swapped[1] = sys(SYS_dup, fds[0]);
	CHECK(gets_queued(TURNS));
	start_thread(swap_for_ever);
	while (sys(SYS_fcntl, fds[0], F_GETFL) & O_NONBLOCK)
		continue;
	end_turn();
	CHECK(!becomes_readable(stranger, 0));
}

TEST(nor_does_one_that_takes_it_during_the_flush, IO("batch"))
{
	int listener, stranger = connect_stranger(&listener);

	swapped[0] = sys(SYS_accept4, listener, NULL, NULL, 0);
	for (int round = 0; round < 30; round++)
		CHECK_IN_CHILD(race_with_flush(stranger), round);
}
