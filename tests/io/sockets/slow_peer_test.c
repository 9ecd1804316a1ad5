// SPDX-License-Identifier: MIT
/* When the kernel has no room, the loop goes on, and no byte is lost without a word. */
#include "at_work.h"

/* A flush that waited for room would take far longer, since nobody makes any. */
#define LONGEST_TURN_MILLISECONDS 3000

static char block[16384];

struct slow_peer {
	int receive_buffer, send_buffer, segment, write_size;
};

static void set_unless_zero(int fd, int level, int name, int value)
{
	if (value)
		CHECK_OK(sys(SYS_setsockopt, fd, level, name, &value, sizeof(value)));
}

static int connect_slow(const struct slow_peer *slow, int *peer)
{
	struct sockaddr_in name;
	int listener = bound_socket(SOCK_STREAM, &name), fd;

	*peer = (int)sys(SYS_socket, AF_INET, SOCK_STREAM, 0);
	set_unless_zero(listener, SOL_SOCKET, SO_SNDBUF, slow->send_buffer);
	set_unless_zero(*peer, SOL_SOCKET, SO_RCVBUF, slow->receive_buffer);
	set_unless_zero(*peer, IPPROTO_TCP, TCP_MAXSEG, slow->segment);
	CHECK(!listen(listener, 1) && !sys(SYS_connect, *peer, &name, sizeof(name)));
	fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK);
	close(listener);
	return fd;
}

static bool is_queued(int fd)
{
	struct spy_cell *cell = spy_begin();

	CHECK_EQ(write(fd, block, 1), 1);
	return !spy_end(cell);
}

/* Returns how the stream ended: zero, or -errno. */
static long drain(int peer, long *missing)
{
	long got;

	/* A tiny window would take minutes. */
	set_unless_zero(peer, SOL_SOCKET, SO_RCVBUF, 1 << 20);
	set_unless_zero(peer, IPPROTO_TCP, TCP_WINDOW_CLAMP, 1 << 20);
	while ((got = sys(SYS_read, peer, block, sizeof(block))) > 0)
		*missing -= got;
	return got;
}

static void write_until_full(const struct slow_peer *slow)
{
	int peer, fd = connect_slow(slow, &peer);
	long accepted = 0, got = 0, start;

	for (long began = milliseconds_now(); has_time_left(began);) {
		CHECK(gets_queued(TURNS));
		accepted++;
		if (is_queued(fd))
			break;
		end_turn();
		expect_answers();
		CHECK_EQ(sys(SYS_read, peer, block, 1), accepted--);
	}
	while (got >= 0) {
		start = milliseconds_now();
		for (int i = 0; i < 4 && (got = write(fd, block, slow->write_size)) > 0; i++)
			accepted += got;
		CHECK(got > 0 || errno == EAGAIN);
		if (got < 0)
			close(fd);
		end_turn();
		CHECK_THAT(milliseconds_now() - start, <, LONGEST_TURN_MILLISECONDS);
		expect_answers();
		if (got >= 0)
			CHECK(gets_queued(TURNS));
	}
	CHECK_EQ(drain(peer, &accepted), 0);
	CHECK_EQ(accepted, 0);
}

TEST(a_tiny_window_stalls_no_loop_and_loses_no_byte, IO("coalesce,batch"))
{
	static const struct slow_peer rows[] = {
		{ 1, 0, 0, 16384 },	  { 1, 1, 0, 16384 },	  { 1, 1, 0, 100 },
		{ 1, 100000, 88, 16384 }, { 1, 65536, 88, 1000 }, { 0, 0, 0, 16384 },
	};

	for (size_t row = 0; row < ARRAY_SIZE(rows); row++)
		CHECK_IN_CHILD((connect_all(), write_until_full(&rows[row])), row);
}

TEST(tcp_notsent_lowat_loses_no_byte_where_proc_is_out_of_reach, IO("coalesce,batch"))
{
	enter_private_network();
	write_file("/proc/sys/net/ipv4/tcp_notsent_lowat", "1024");
	CHECK_OK(chroot(SCRATCH));
	connect_all();
	write_until_full(&(struct slow_peer){ 4096, 0, 0, 16384 });
	write_until_full(&(struct slow_peer){ 4096, 65536, 0, 1000 });
}

/* Fills the socket behind the library's back, which then accepts what cannot be delivered. */
TEST(bytes_that_cannot_be_delivered_bring_a_reset_and_never_a_clean_end, IO("batch"))
{
	for (int round = 0;; round++) {
		long accepted = 1, got, end;
		int error;

		CHECK_THAT(round, <, 20);
		start_queued();
		while ((got = sys(SYS_write, fds[0], block, sizeof(block))) > 0)
			accepted += got;
		for (int i = 0; i < 8 && (got = write(fds[0], block, sizeof(block))) > 0; i++)
			accepted += got;
		if (got > 0) {
			end_turn();
			got = send(fds[0], block, 1, MSG_NOSIGNAL);
			accepted += got > 0;
		}
		error = got < 0 ? errno : 0;
		close(fds[0]);
		end = drain(peers[0], &accepted);
		if (accepted) {
			CHECK_EQ(end, -ECONNRESET);
			CHECK_EQ(error, ECONNRESET);
			return;
		}
		disconnect_all();
	}
}

/* Loopback passes a megabyte, and then holds datagrams, which stay charged to their socket. */
static void slow_loopback_down(void)
{
	_exit(!!system(
		"tc qdisc add dev lo root tbf rate 40kbit burst 1mb limit 16mb 2>/dev/null"));
}

TEST(a_full_udp_buffer_brings_eagain_and_never_blocks, IO("udp"))
{
	long start;
	int sent = 0, status;

	enter_private_network();
	/* The mode rests after an unshare(), or a spawn that it sees. That must not use the
	 * megabyte. */
	start_queued_replies();
	end_turn();
	expect_replies();
	CHECK_OK(waitpid(start_inline_fork(slow_loopback_down, 0), &status, 0));
	if (status)
		skip("tc cannot slow loopback down");
	CHECK(replies_get_queued(FEW_TURNS));
	start = milliseconds_now();
	for (int refused = 0; refused < 100; sent++) {
		if (reply_to(0, block, 1200) < 0) {
			CHECK_EQ(errno, EAGAIN);
			refused++;
		}
		CHECK_THAT(sent, <, 10000);
		CHECK_THAT(milliseconds_now() - start, <, LONGEST_TURN_MILLISECONDS);
	}
	close(udp.server);
	CHECK_THAT(milliseconds_now() - start, <, LONGEST_TURN_MILLISECONDS);
}
