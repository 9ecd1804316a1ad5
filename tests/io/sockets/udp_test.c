// SPDX-License-Identifier: MIT
/* Datagrams keep their bytes, boundaries, order and addresses. */
#include <netinet/udp.h>
#include <sys/ioctl.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/utsname.h>

#include "loop.h"

#define PEERS 3
#define BURST 24

static int server, peers[PEERS];
static struct sockaddr_in server_name, peer_names[PEERS];
static unsigned int seed;

static void open_sockets(int flags)
{
	server = bound_socket(SOCK_DGRAM | flags, &server_name);
	CHECK_OK(setsockopt(server, IPPROTO_IP, IP_PKTINFO, &(int){ 1 }, sizeof(int)));
	for (int i = 0; i < PEERS; i++)
		peers[i] = bound_socket(SOCK_DGRAM, &peer_names[i]);
}

static void send_from(int peer, int mark, size_t size)
{
	char bytes[3000];

	deliver(peers[peer], server, &server_name, memset(bytes, mark, size), size);
}

static void echo_one(int peer, int mark, long size)
{
	char bytes[3000], control[64] __attribute__((aligned(8)));
	struct sockaddr_in name;
	struct msghdr message = { &name, sizeof(name), &(struct iovec){ bytes, sizeof(bytes) },
				  1,	 control,      sizeof(control),
				  0 };
	int next = -1;

	if (rand_r(&seed) % 50 == 0) {
		CHECK(!ioctl(server, FIONREAD, &next) && next == size);
		CHECK_EQ(recv(server, bytes, 1, MSG_PEEK | MSG_TRUNC), size);
	}
	if (mark % 2) {
		CHECK_EQ(recvmsg(server, &message, 0), size);
		CHECK(!message.msg_flags && message.msg_controllen &&
		      ((struct cmsghdr *)control)->cmsg_type == IP_PKTINFO);
	} else {
		CHECK_EQ(recvfrom(server, bytes, sizeof(bytes), 0, &name, &message.msg_namelen),
			 size);
	}
	CHECK(message.msg_namelen == sizeof(name) && name.sin_port == peer_names[peer].sin_port);
	CHECK(!size || (bytes[0] == mark && bytes[size - 1] == mark));
	CHECK_EQ(sendto(server, bytes, size, 0, &name, sizeof(name)), size);
}

/* Returns whether it was sent together. With a waiter, it waits first. */
static bool echo_a_burst(struct waiter *waiter)
{
	int from[BURST], sizes[BURST];
	struct spy_cell *cell;
	char bytes[3000];

	for (int i = 0; i < BURST; i++) {
		bool repeats = i && rand_r(&seed) % 4;

		from[i] = repeats ? from[i - 1] : rand_r(&seed) % PEERS;
		sizes[i] = repeats		? sizes[i - 1]
			   : rand_r(&seed) % 10 ? rand_r(&seed) % 300
						: rand_r(&seed) % 2 * 2500;
		send_from(from[i], i, sizes[i]);
	}
	if (waiter) {
		waiter_want(waiter, 0, server, POLLIN);
		waiter_wait(waiter);
	}
	cell = spy_begin();
	for (int i = 0; i < BURST; i++)
		echo_one(from[i], i, sizes[i]);
	CHECK(recv(server, bytes, 1, MSG_DONTWAIT) == -1 && errno == EAGAIN);
	spy_end(cell);
	for (int i = 0; i < BURST; i++) {
		CHECK_EQ(sys(SYS_recvfrom, peers[from[i]], bytes, sizeof(bytes), 0), sizes[i]);
		CHECK(!sizes[i] || (bytes[0] == i && bytes[sizes[i] - 1] == i));
	}
	CHECK_EQ(spy_count(cell, SYS_recvmmsg), 0);
	return spy_count(cell, SYS_sendto) < BURST / 2;
}

static void echo_bursts(struct waiter *waiter)
{
	int batched = 0;

	seed = test_seed();
	for (int burst = 0; batched < 50; burst++) {
		CHECK(burst < 5000);
		batched += echo_a_burst(waiter);
	}
}

TEST(a_blocking_echo_server, IO("udp"))
{
	open_sockets(0);
	echo_bursts(NULL);
}

TEST(an_echo_server_that_waits_in_every_style, IO("udp"))
{
	for (enum style style = STYLES; style--;) {
		open_sockets(SOCK_NONBLOCK);
		echo_bursts(&(struct waiter){ .style = style });
	}
}

static void find_nothing(void)
{
	CHECK(recv(server, &(char){ 0 }, 1, MSG_DONTWAIT) == -1 && errno == EAGAIN);
}

TEST(the_kernel_keeps_every_datagram_that_the_program_has_not_read, IO("udp"))
{
	open_sockets(SOCK_NONBLOCK);
	echo_bursts(NULL);
	for (int mark = 0; mark < BURST; mark++)
		send_from(0, mark, 1);
	for (char mark = 0, byte; mark < BURST; mark++)
		CHECK((mark % 4 ? read(server, &byte, 1) : sys(SYS_read, server, &byte, 1)) == 1 &&
		      byte == mark);
}

static void echo_without_waiting(void)
{
	echo_bursts(NULL);
}

TEST(replies_on_a_shared_socket_leave_together, IO("udp"))
{
	for (int flags = 0; flags <= SOCK_NONBLOCK; flags += SOCK_NONBLOCK) {
		open_sockets(flags);
		finish(start_fork(echo_without_waiting));
		echo_without_waiting();
	}
}

static void do_nothing(void)
{
}

static void share_and_batch(int flags)
{
	open_sockets(flags);
	finish(start_fork(do_nothing));
	echo_bursts(NULL);
}

static volatile sig_atomic_t stalls;

/* Long enough for the flusher to flush, wherever the signal has caught the thread. */
static void stall_now_and_then(int signal)
{
	(void)signal;
	sys(SYS_nanosleep, &(struct timespec){ .tv_nsec = 6000000 }, NULL);
	stalls++;
	sys(SYS_setitimer, ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 500 }, NULL);
}

TEST(a_read_on_a_shared_socket_finds_what_its_own_thread_has_sent, IO("udp"))
{
	struct utsname kernel;

	uname(&kernel);
	if (strverscmp(kernel.release, "6.5") < 0)
		skip("before Linux 6.5, a plain read may miss what loopback has left to ksoftirqd");
	share_and_batch(SOCK_NONBLOCK);
	signal(SIGALRM, stall_now_and_then);
	raise(SIGALRM);
	for (unsigned char mark = 0, byte; stalls < 100; mark++)
		CHECK(sendto(server, &mark, 1, 0, &server_name, sizeof(server_name)) == 1 &&
		      read(server, &byte, 1) == 1 && byte == mark);
}

/* It asks again only when it has had every reply, so one that is held back stops both. */
static void ask_in_bursts(void)
{
	char byte;

	for (int burst = 0; burst < 300; burst++) {
		for (char mark = 0; mark < BURST; mark++)
			CHECK_EQ(sys(SYS_sendto, peers[0], &mark, 1, 0, &server_name,
				     sizeof(server_name)),
				 1);
		for (int mark = 0; mark < BURST; mark++)
			CHECK(becomes_readable(peers[0], STALL_MILLISECONDS) &&
			      sys(SYS_read, peers[0], &byte, 1) == 1 && byte == mark);
	}
}

TEST(a_read_that_blocks_on_a_shared_socket_holds_no_reply, IO("udp"))
{
	pid_t asker;
	char byte;

	share_and_batch(0);
	asker = start_fork(ask_in_bursts);
	for (int i = 0; i < 300 * BURST; i++)
		CHECK(read(server, &byte, 1) == 1 &&
		      sendto(server, &byte, 1, 0, peer_names, sizeof(*peer_names)) == 1);
	finish(asker);
}

static bool ever_batches(void)
{
	for (int burst = 0; burst < 100; burst++)
		if (echo_a_burst(NULL))
			return true;
	return false;
}

TEST(an_empty_recvmsg_takes_a_datagram_and_an_empty_readv_does_not, IO("udp"))
{
	char byte;

	open_sockets(SOCK_NONBLOCK);
	echo_bursts(NULL);
	for (int mark = 0; mark < 2; mark++)
		send_from(0, mark, 5);
	CHECK_EQ(readv(server, &(struct iovec){ &byte, 0 }, 1), 0);
	CHECK_EQ(recvmsg(server, &(struct msghdr){ 0 }, MSG_TRUNC), 5);
	CHECK(read(server, &byte, 1) == 1 && byte == 1);
}

TEST(a_socket_that_came_with_segmentation_is_left_alone, IO("udp"))
{
	open_sockets(SOCK_NONBLOCK);
	CHECK_OK(
		sys(SYS_setsockopt, server, IPPROTO_UDP, UDP_SEGMENT, &(int){ 4000 }, sizeof(int)));
	CHECK(!ever_batches());
}

TEST(a_filter_installed_later_ends_the_batching, IO("udp"))
{
	open_sockets(SOCK_NONBLOCK);
	echo_bursts(NULL);
	forbid(SYS_sendmmsg, SECCOMP_RET_KILL_PROCESS);
	CHECK(!ever_batches());
}

TEST(a_bad_address_fails_its_own_send_and_no_other_call, IO("udp"))
{
	struct sockaddr_in no_port;

	open_sockets(SOCK_NONBLOCK);
	no_port = (struct sockaddr_in){ AF_INET, 0, server_name.sin_addr, { 0 } };
	echo_bursts(NULL);
	CHECK(sendto(server, "x", 1, 0, &no_port, sizeof(no_port)) == -1 && errno == EINVAL);
	find_nothing();
	CHECK_EQ(sendto(server, "x", 1, 0, peer_names, sizeof(*peer_names)), 1);
}
