// SPDX-License-Identifier: MIT
/* A blocking raw or packet socket is read ahead, and gives the packets that the kernel would. */
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/sockios.h>
#include <netinet/ip.h>

#include "at_work.h"

#define PROTOCOL 253 /* for experiments */
#define BURST 16
#define SIZE(number) (sizeof(struct iphdr) + sizeof(int) + (number) % 50)
#define SOURCE(number) htonl(INADDR_LOOPBACK + (number) % 2)

struct packet {
	struct iphdr header;
	int number;
	char padding[100];
};

static int reader, senders[2];
static int sent, received;

static void open_senders(void)
{
	enter_private_network();
	for (int i = 0; i < 2; i++) {
		struct sockaddr_in name = { AF_INET, .sin_addr = { SOURCE(i) } };

		senders[i] = (int)sys(SYS_socket, AF_INET, SOCK_RAW, PROTOCOL);
		CHECK_OK(sys(SYS_bind, senders[i], &name, sizeof(name)));
	}
}

static void open_reader(int flags)
{
	reader = socket(AF_INET, SOCK_RAW | flags, PROTOCOL);
	CHECK_OK(reader);
}

static void send_packets(int count)
{
	const struct sockaddr_in name = { AF_INET, .sin_addr = { SOURCE(0) } };

	for (; count--; sent++) {
		struct packet packet = { .number = sent };

		deliver(senders[sent % 2], reader, &name, &packet.number,
			SIZE(sent) - sizeof(packet.header));
	}
}

static void check_packet(const struct packet *packet, long size)
{
	CHECK_EQ(packet->number, received);
	CHECK_EQ(size, SIZE(received));
	received++;
}

static void read_one(void)
{
	struct packet packet = { .number = -1 };

	check_packet(&packet, recv(reader, &packet, sizeof(packet), 0));
}

static void read_the_rest(void)
{
	while (received < sent)
		read_one();
}

/* If it returns true, the library holds all but the first of a burst, and the kernel none. */
static bool gets_read_ahead(int bursts)
{
	while (bursts--) {
		send_packets(BURST);
		read_one();
		if (!queued_memory(reader))
			return true;
		read_the_rest();
	}
	return false;
}

/* The first refill may come in the middle of a burst. */
#define ENOUGH_BURSTS 20

static void start_read_ahead(void)
{
	open_senders();
	open_reader(0);
	CHECK(gets_read_ahead(ENOUGH_BURSTS));
}

static void expect_plain_reads(void)
{
	struct spy_cell *cell;

	read_the_rest();
	cell = spy_begin();
	CHECK(!gets_read_ahead(ENOUGH_BURSTS));
	spy_end(cell);
	CHECK_EQ(spy_count(cell, SYS_recvmmsg), 0);
}

static void expect_the_rest_without_a_syscall(void)
{
	struct spy_cell *cell = spy_begin();

	read_the_rest();
	CHECK_EQ(spy_end(cell), 0);
}

TEST(a_hot_raw_socket_is_read_without_a_syscall, IO("packets"))
{
	start_read_ahead();
	expect_the_rest_without_a_syscall();
}

TEST(a_hot_packet_socket_is_read_without_a_syscall_and_keeps_its_names, IO("packets"))
{
	struct sockaddr_ll name = { 0 };
	socklen_t size = sizeof(name);
	struct packet packet = { .number = -1 };

	open_senders();
	reader = socket(AF_PACKET, SOCK_DGRAM, htons(ETH_P_IP));
	if (reader < 0)
		skip("the kernel has no packet sockets");
	CHECK(gets_read_ahead(ENOUGH_BURSTS));
	check_packet(&packet, recvfrom(reader, &packet, sizeof(packet), 0, (void *)&name, &size));
	CHECK(name.sll_family == AF_PACKET && name.sll_protocol == htons(ETH_P_IP));
	CHECK_EQ(name.sll_ifindex, if_nametoindex("lo"));
	expect_the_rest_without_a_syscall();
}

static void read_in_some_way(int way)
{
	struct packet packet = { .number = -1 };
	struct iovec parts[] = { { &packet, 22 }, { (char *)&packet + 22, sizeof(packet) - 22 } };
	struct sockaddr_in name = { 0 };
	struct msghdr message = { &name, sizeof(name), parts, 2, .msg_flags = -1 };
	long size = way == 0   ? read(reader, &packet, sizeof(packet))
		    : way == 1 ? readv(reader, parts, 2)
		    : way == 2 ? recv(reader, &packet, sizeof(packet), MSG_DONTWAIT)
		    : way == 3 ? recvmsg(reader, &message, 0)
			       : recvfrom(reader, &packet, sizeof(packet), 0, &name,
					  &message.msg_namelen);

	CHECK(way != 3 || !message.msg_flags);
	CHECK(way < 3 || (message.msg_namelen == sizeof(name) && name.sin_family == AF_INET &&
			  name.sin_addr.s_addr == SOURCE(received)));
	check_packet(&packet, size);
}

TEST(packets_keep_their_order_sizes_and_names_however_they_are_read, IO("packets"))
{
	unsigned int seed = test_seed(), plain_reads = 0;

	start_read_ahead();
	for (int round = 0; round < 100; round++) {
		struct spy_cell *cell;

		send_packets(1 + rand_r(&seed) % 70);
		cell = spy_begin();
		/* Some are left for the next round. */
		for (int left = rand_r(&seed) % 8; received + left < sent;)
			read_in_some_way(rand_r(&seed) % 5);
		plain_reads += spy_end(cell);
	}
	CHECK_THAT(plain_reads, <, received / 2);
	read_the_rest();
	CHECK_FAILS(recv(reader, &(char){ 0 }, 1, MSG_DONTWAIT), EAGAIN);
}

TEST(msg_peek_leaves_a_packet_and_msg_trunc_gives_its_size, IO("packets"))
{
	struct packet packet = { .number = -1 };

	start_read_ahead();
	CHECK_EQ(recv(reader, &packet, sizeof(packet), MSG_PEEK), SIZE(received));
	CHECK_EQ(packet.number, received);
	CHECK_EQ(recv(reader, NULL, 0, MSG_PEEK | MSG_TRUNC), SIZE(received));
	read_one();
	CHECK_EQ(recv(reader, &packet, 1, MSG_TRUNC), SIZE(received));
	received++;
	expect_the_rest_without_a_syscall();
}

TEST(a_short_buffer_gets_the_start_of_a_packet_and_the_rest_is_dropped, IO("packets"))
{
	char bytes[8] = "-------", name[8] = "-------";
	struct msghdr message = { name, 4, &(struct iovec){ bytes, 4 }, .msg_iovlen = 1 };

	start_read_ahead();
	CHECK_EQ(recvmsg(reader, &message, 0), 4);
	CHECK(message.msg_flags == MSG_TRUNC && message.msg_namelen == sizeof(struct sockaddr_in));
	CHECK(bytes[0] == 0x45 && bytes[4] == '-' && name[0] != '-' && name[4] == '-');
	/* An empty recv() takes a packet, and an empty read() does not. */
	CHECK(recv(reader, bytes, 0, 0) == 0 && read(reader, bytes, 0) == 0);
	received += 2;
	expect_the_rest_without_a_syscall();
}

TEST(a_bad_buffer_gets_efault_and_costs_one_packet, IO("packets"))
{
	void *bad = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	start_read_ahead();
	CHECK_FAILS(recv(reader, bad, 100, 0), EFAULT);
	received++;
	expect_the_rest_without_a_syscall();
}

static void wait_and_read_the_rest(enum style style)
{
	start_read_ahead();
	waiter.style = style;
	while (received < sent) {
		waiter_want(&waiter, 0, reader, POLLIN);
		waiter_wait(&waiter);
		CHECK(waiter.fds[0].revents);
		if (style == EDGE)
			read_the_rest();
		else
			read_one();
	}
	CHECK_EQ(poll(&(struct pollfd){ reader, POLLIN, 0 }, 1, 0), 0);
	expect_plain_reads();
}

TEST(every_kind_of_wait_reports_what_was_read_ahead, IO("packets"))
{
	open_senders();
	for (enum style style = LEVEL; style < STYLES; style++)
		CHECK_IN_CHILD(wait_and_read_the_rest(style), style);
}

TEST(an_epoll_is_readable_while_it_has_a_socket_that_was_read_ahead, IO("packets"))
{
	start_read_ahead();
	waiter_want(&waiter, 0, reader, POLLIN);
	CHECK_EQ(poll(&(struct pollfd){ waiter.epoll, POLLIN, 0 }, 1, 0), 1);
	waiter_want(&waiter, 0, reader, 0);
	CHECK_EQ(epoll_wait(waiter.epoll, &(struct epoll_event){ 0 }, 1, 0), 0);
}

TEST(fionread_gives_the_size_of_the_next_packet_that_was_read_ahead, IO("packets"))
{
	int size = -1;

	start_read_ahead();
	send_packets(3);
	while (received < sent) {
		CHECK_OK(ioctl(reader, FIONREAD, &size));
		CHECK_EQ(size, SIZE(received));
		read_one();
	}
	CHECK(!ioctl(reader, FIONREAD, &size) && !size);
}

TEST(recvmmsg_gives_what_was_read_ahead_and_then_the_kernels, IO("packets"))
{
	struct packet packets[2 * BURST];
	struct iovec parts[2 * BURST];
	struct mmsghdr messages[2 * BURST];

	for (int i = 0; i < 2 * BURST; i++) {
		parts[i] = (struct iovec){ &packets[i], sizeof(*packets) };
		messages[i].msg_hdr = (struct msghdr){ .msg_iov = &parts[i], .msg_iovlen = 1 };
	}
	start_read_ahead();
	send_packets(5);
	CHECK_EQ(recvmmsg(reader, messages, 3, 0, NULL), 3);
	CHECK_EQ(recvmmsg(reader, messages + 3, 2 * BURST - 3, MSG_DONTWAIT, NULL), BURST + 1);
	for (int i = 0; i < BURST + 4; i++)
		check_packet(&packets[i], messages[i].msg_len);
}

static void do_nothing(void)
{
}

static void pass_reader(void)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = { { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr message = { .msg_control = &control, .msg_controllen = sizeof(control) };
	int channel[2];

	memcpy(CMSG_DATA(&control.header), &reader, sizeof(reader));
	CHECK_OK(socketpair(AF_UNIX, SOCK_DGRAM, 0, channel));
	CHECK_OK(sendmsg(channel[0], &message, 0));
}

static void turn_on(int level, int name)
{
	CHECK_OK(setsockopt(reader, level, name, &(int){ 1 }, sizeof(int)));
}

static void poll_reader(void)
{
	CHECK_OK(poll(&(struct pollfd){ reader, POLLIN, 0 }, 1, 0));
}

static void select_reader(void)
{
	fd_set reads;

	FD_ZERO(&reads);
	FD_SET(reader, &reads);
	CHECK_OK(select(reader + 1, &reads, NULL, NULL, &(struct timeval){ 0 }));
}

static void add_reader_to_epoll(void)
{
	waiter_want(&waiter, 0, reader, POLLIN);
}

static void duplicate_reader(void)
{
	CHECK_OK(dup(reader));
}

static void fork_a_child(void)
{
	finish(start_fork(do_nothing));
}

static void make_non_blocking(void)
{
	CHECK_OK(fcntl(reader, F_SETFL, O_NONBLOCK));
}

static void make_non_blocking_by_ioctl(void)
{
	CHECK_OK(ioctl(reader, FIONBIO, &(int){ 1 }));
}

static void ask_for_timestamps(void)
{
	turn_on(SOL_SOCKET, SO_TIMESTAMP);
}

static void ask_for_the_last_timestamp(void)
{
	ioctl(reader, SIOCGSTAMP, &(struct timeval){ 0 });
}

static void ask_for_packet_info(void)
{
	turn_on(IPPROTO_IP, IP_PKTINFO);
}

static void attach_filter(void)
{
	struct sock_filter accept_all = BPF_STMT(BPF_RET | BPF_K, -1);
	struct sock_fprog filter = { 1, &accept_all };

	CHECK_OK(setsockopt(reader, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)));
}

static void read_in_another_thread(void)
{
	send_packets(1);
	finish_thread(start_thread(read_the_rest));
}

/* What it already holds is still delivered. */
static void expect_to_stop_after(task_body *change)
{
	read_the_rest();
	open_reader(0);
	CHECK(gets_read_ahead(ENOUGH_BURSTS));
	change();
	expect_plain_reads();
	close(reader);
}

static void expect_to_stay_aside_after(task_body *change)
{
	open_reader(0);
	change();
	expect_plain_reads();
	close(reader);
}

static void expect_to_stand_aside_for(task_body *change)
{
	expect_to_stop_after(change);
	expect_to_stay_aside_after(change);
}

TEST(a_socket_given_to_poll_is_not_read_ahead, IO("packets"))
{
	open_senders();
	expect_to_stand_aside_for(poll_reader);
}

TEST(a_socket_given_to_select_is_not_read_ahead, IO("packets"))
{
	open_senders();
	expect_to_stand_aside_for(select_reader);
}

TEST(a_socket_in_an_epoll_is_not_read_ahead, IO("packets"))
{
	open_senders();
	expect_to_stop_after(add_reader_to_epoll);
	waiter.count = 0;
	expect_to_stay_aside_after(add_reader_to_epoll);
}

TEST(a_shared_socket_is_not_read_ahead, IO("packets"))
{
	open_senders();
	expect_to_stand_aside_for(duplicate_reader);
	expect_to_stand_aside_for(pass_reader);
	expect_to_stand_aside_for(fork_a_child);
}

TEST(a_socket_that_is_reconfigured_while_hot_is_no_longer_read_ahead, IO("packets"))
{
	open_senders();
	expect_to_stop_after(attach_filter);
}

TEST(a_socket_that_is_configured_before_its_first_read_is_read_ahead, IO("packets"))
{
	open_senders();
	open_reader(0);
	attach_filter();
	CHECK(gets_read_ahead(ENOUGH_BURSTS));
}

TEST(a_socket_that_wants_timestamps_or_other_ancillary_data_is_not_read_ahead, IO("packets"))
{
	open_senders();
	expect_to_stand_aside_for(ask_for_timestamps);
	expect_to_stand_aside_for(ask_for_the_last_timestamp);
	expect_to_stand_aside_for(ask_for_packet_info);
}

TEST(a_non_blocking_socket_is_not_read_ahead, IO("packets"))
{
	open_senders();
	expect_to_stand_aside_for(make_non_blocking);
	expect_to_stand_aside_for(make_non_blocking_by_ioctl);
	open_reader(SOCK_NONBLOCK);
	expect_plain_reads();
}

TEST(a_second_reader_gets_what_was_read_ahead_and_ends_the_reading_ahead, IO("packets"))
{
	open_senders();
	expect_to_stop_after(read_in_another_thread);
}

static void expect_nothing_to_read(void)
{
	CHECK_FAILS(recv(reader, &(char){ 0 }, 1, MSG_DONTWAIT), EAGAIN);
}

TEST(what_was_read_ahead_goes_to_no_child_and_to_no_later_socket, IO("packets"))
{
	int number;

	start_read_ahead();
	finish(start_fork(expect_nothing_to_read));
	read_one();
	number = reader;
	close(reader);
	open_reader(0);
	CHECK_EQ(reader, number);
	expect_nothing_to_read();
}

TEST(what_was_read_ahead_is_still_given_under_a_new_filter, IO("packets"))
{
	struct packet *fresh =
		mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	start_read_ahead();
	forbid(SYS_madvise, SECCOMP_RET_KILL_PROCESS);
	check_packet(fresh, recv(reader, fresh, sizeof(*fresh), 0));
	expect_plain_reads();
}

TEST(a_new_epoll_is_not_told_of_a_closed_ones_packets, IO("packets"))
{
	struct epoll_event event = { EPOLLIN, { .u32 = 1 } };
	int epoll;

	start_read_ahead();
	epoll = epoll_create1(0);
	CHECK_OK(epoll_ctl(epoll, EPOLL_CTL_ADD, reader, &event));
	CHECK_EQ(epoll_wait(epoll, &event, 1, 0), 1);
	close(epoll);
	CHECK_EQ(epoll_create1(0), epoll);
	CHECK_EQ(epoll_wait(epoll, &event, 1, 0), 0);
}

TEST(one_shot_is_fired_once_for_held_and_new_packets, IO("packets"))
{
	struct epoll_event event = { EPOLLIN | EPOLLONESHOT, { .u32 = 1 } };
	int epoll = epoll_create1(0);

	start_read_ahead();
	CHECK_OK(epoll_ctl(epoll, EPOLL_CTL_ADD, reader, &event));
	CHECK_EQ(epoll_wait(epoll, &event, 1, 0), 1);
	send_packets(1);
	CHECK_EQ(epoll_wait(epoll, &event, 1, 0), 0);
}

TEST(reads_by_number_and_preadv2_get_what_was_read_ahead, IO("packets"))
{
	struct packet packet;

	start_read_ahead();
	check_packet(&packet, syscall(SYS_read, reader, &packet, sizeof(packet)));
	check_packet(&packet,
		     syscall(SYS_recvfrom, reader, &packet, sizeof(packet), 0, NULL, NULL));
	check_packet(&packet,
		     preadv2(reader, &(struct iovec){ &packet, sizeof(packet) }, 1, -1, 0));
	expect_plain_reads();
}
