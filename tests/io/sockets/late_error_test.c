// SPDX-License-Identifier: MIT
/* An error that comes after its call has returned still reaches the program, and harms no other. */
#include "at_work.h"

static volatile int broken_pipes;

static void count_broken_pipe(int signal)
{
	(void)signal;
	broken_pipes++;
}

/* Leaves a write queued for a connection that the peer has reset after closing it. */
static void queue_for_a_peer_that_has_gone(void)
{
	signal(SIGPIPE, count_broken_pipe);
	for (long began = milliseconds_now(); has_time_left(began);) {
		start_queued();
		expect_answers();
		sys(SYS_close, peers[0]);
		CHECK_EQ(write(fds[0], "b", 1), 1);
		CHECK_EQ(sys(SYS_ppoll, (&(struct pollfd){ fds[0], 0, 0 }), 1, NULL), 1);
		if (send(fds[0], "c", 1, MSG_NOSIGNAL) == 1)
			return;
		disconnect_all();
	}
}

TEST(a_late_epipe_raises_sigpipe_at_the_next_write, IO("batch"))
{
	queue_for_a_peer_that_has_gone();
	end_turn();
	CHECK_EQ(broken_pipes, 0);
	CHECK_FAILS(write(fds[0], "d", 1), EPIPE);
	CHECK_EQ(broken_pipes, 1);
}

TEST(a_late_epipe_heeds_msg_nosignal, IO("batch"))
{
	queue_for_a_peer_that_has_gone();
	end_turn();
	CHECK_FAILS(send(fds[0], "d", 1, MSG_NOSIGNAL), EPIPE);
	CHECK_EQ(broken_pipes, 0);
}

#define ALIAS "lo:1"

/* Moves the first client to an address that the test can take away. */
static void move_client_to_alias(void)
{
	struct sockaddr_in *name = &udp.client_names[0];
	struct ifreq request = { .ifr_name = ALIAS };

	name->sin_addr.s_addr = htonl(0x0a000001);
	memcpy(&request.ifr_addr, name, sizeof(*name));
	udp.clients[0] = (int)sys(SYS_socket, AF_INET, SOCK_DGRAM, 0);
	CHECK_OK(sys(SYS_ioctl, udp.clients[0], SIOCSIFADDR, &request));
	CHECK_OK(sys(SYS_bind, udp.clients[0], name, sizeof(*name)));
}

TEST(one_peers_late_error_drops_no_datagram_for_another, IO("udp"))
{
	enter_private_network();
	for (long began = milliseconds_now(); has_time_left(began);) {
		bool is_late;

		open_udp();
		move_client_to_alias();
		CHECK(replies_get_queued(TURNS));
		expect_replies();
		set_interface(ALIAS, 0);
		is_late = reply_to(0, "x", 1) == 1;
		CHECK_EQ(reply_to(1, "b", 1), 1);
		reply_to(0, "x", 1);
		CHECK_EQ(reply_to(1, "c", 1), 1);
		end_turn();
		expect_datagram(1, 'b');
		expect_datagram(1, 'c');
		CHECK_EQ(reply_to(1, "d", 1), 1);
		expect_datagram(1, 'd');
		CHECK(reply_to(0, "x", 1) == -1 && (errno == ENETUNREACH || errno == EINVAL));
		if (is_late)
			return;
	}
}

/* The network is private, so that nobody else can take the port that the peer leaves. */
TEST(a_refusal_of_queued_datagrams_shows_in_poll, IO("udp"))
{
	enter_private_network();
	for (int count = 1; count <= 4; count++) {
		struct pollfd server;
		struct spy_cell *cell;
		int sent = 0;

		open_udp();
		udp.clients[1] = udp.clients[0];
		CHECK_OK(connect(udp.server, &udp.client_names[0], sizeof(udp.name)));
		CHECK(replies_get_queued(TURNS));
		expect_replies();
		sys(SYS_close, udp.clients[0]);
		cell = spy_begin();
		/* Of different sizes, so that each is a message of its own. */
		while (sent < count && reply_to(0, "bcde", sent + 1) > 0)
			sent++;
		if (spy_end(cell)) {
			count--;
			continue;
		}
		server = (struct pollfd){ udp.server, POLLIN, 0 };
		CHECK_EQ(poll(&server, 1, STALL_MILLISECONDS), 1);
		CHECK_EQ(server.revents, POLLERR);
		CHECK_FAILS(recv(udp.server, &(char){ 0 }, 1, 0), ECONNREFUSED);
	}
}

TEST(a_socket_that_asks_for_errors_gets_them_from_the_kernel, IO("udp"))
{
	struct pollfd server;

	enter_private_network();
	start_queued_replies();
	CHECK_OK(setsockopt(udp.server, IPPROTO_IP, IP_RECVERR, &(int){ 1 }, sizeof(int)));
	expect_replies();
	CHECK(!replies_get_queued(FEW_TURNS));
	sys(SYS_close, udp.clients[0]);
	CHECK_EQ(reply_to(0, "x", 1), 1);
	server = (struct pollfd){ udp.server, POLLIN, 0 };
	CHECK(poll(&server, 1, STALL_MILLISECONDS) == 1 && server.revents == POLLERR);
}
