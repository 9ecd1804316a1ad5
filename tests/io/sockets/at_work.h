/* SPDX-License-Identifier: MIT */
/* Ways to put a mode to work, and to see that it is, before a test tries a hazard on it. */
#ifndef BYSYSCALL_TEST_AT_WORK_H
#define BYSYSCALL_TEST_AT_WORK_H

#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "busy.h"

#define CHECK_FAILS(call, error) CHECK_EQ((call) == -1 ? errno : 0, error)

/* Far more than a mode takes to start, once it may. */
#define FEW_TURNS 300

static inline long milliseconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* For a loop that tries until it succeeds. It fails the test once that has taken too long. */
static inline bool has_time_left(long start)
{
	CHECK_THAT(milliseconds_now() - start, <, STALL_MILLISECONDS);
	return true;
}

static inline int threads_in_process(void)
{
	struct stat tasks;

	CHECK_OK(stat("/proc/self/task", &tasks));
	return (int)tasks.st_nlink - 2;
}

static inline void end_turn(void)
{
	CHECK_EQ(poll(NULL, 0, 0), 0);
}

static inline void disconnect_all(void)
{
	for (int i = 0; i < CONNECTIONS; i++) {
		close(fds[i]);
		sys(SYS_close, peers[i]);
	}
	close(waiter.epoll);
	waiter = (struct waiter){ .style = waiter.style };
}

static inline void set_interface(const char *name, short flags)
{
	struct ifreq request = { .ifr_flags = flags };
	long fd = sys(SYS_socket, AF_INET, SOCK_DGRAM, 0);

	strcpy(request.ifr_name, name);
	CHECK_OK(sys(SYS_ioctl, fd, SIOCSIFFLAGS, &request));
	sys(SYS_close, fd);
}

/* It has only loopback, and settings of its own. */
static inline void enter_private_network(void)
{
	if (unshare(CLONE_NEWNET))
		skip("there are no network namespaces");
	set_interface("lo", IFF_UP);
}

/* What busy.h is to TCP: a UDP server, and two clients that the library never hears from. */
#define DATAGRAMS_IN_A_TURN 8

static struct {
	int server, clients[2];
	struct sockaddr_in name, client_names[2];
} udp;

static inline void open_udp(void)
{
	udp.server = bound_socket(SOCK_DGRAM | SOCK_NONBLOCK, &udp.name);
	for (int i = 0; i < 2; i++)
		udp.clients[i] = bound_socket(SOCK_DGRAM, &udp.client_names[i]);
}

/* A connected server has one client, which is then listed twice. */
static inline ssize_t reply_to(int client, const void *bytes, size_t size)
{
	if (udp.clients[0] == udp.clients[1])
		return send(udp.server, bytes, size, 0);
	return sendto(udp.server, bytes, size, 0, &udp.client_names[client], sizeof(udp.name));
}

static inline void expect_datagram(int client, char wanted)
{
	char got[2] = "";

	CHECK(becomes_readable(udp.clients[client], STALL_MILLISECONDS));
	CHECK_EQ(sys(SYS_read, udp.clients[client], got, sizeof(got)), 1);
	CHECK_EQ(got[0], wanted);
}

static inline void expect_replies(void)
{
	for (int i = 0; i < DATAGRAMS_IN_A_TURN; i++)
		expect_datagram(i % 2, 'a');
}

static inline void read_requests(void)
{
	for (int i = 0; i < DATAGRAMS_IN_A_TURN; i++)
		deliver(udp.clients[i % 2], udp.server, &udp.name, "q", 1);
	for (int i = 0; i < DATAGRAMS_IN_A_TURN; i++)
		CHECK_EQ(recv(udp.server, &(char){ 0 }, 1, 0), 1);
}

/* If it returns true, the kernel has not seen the turn's replies, but perhaps for the first. */
static inline bool replies_get_queued(int turns)
{
	while (turns--) {
		struct spy_cell *cell;

		read_requests();
		CHECK_EQ(reply_to(0, "a", 1), 1);
		cell = spy_begin();
		for (int i = 1; i < DATAGRAMS_IN_A_TURN; i++)
			CHECK_EQ(reply_to(i % 2, "a", 1), 1);
		if (!spy_end(cell))
			return true;
		end_turn();
		expect_replies();
	}
	return false;
}

static inline void start_queued_replies(void)
{
	open_udp();
	CHECK(replies_get_queued(TURNS));
}

/* For a test that runs under either of the modes that queue. */
struct queuing_mode {
	void (*open)(void);
	bool (*gets_queued)(int turns);
	void (*expect_output)(void);
};

#define BATCH_MODE (&(const struct queuing_mode){ connect_all, gets_queued, expect_answers })
#define UDP_MODE (&(const struct queuing_mode){ open_udp, replies_get_queued, expect_replies })

/* Runs @body in a child, and says which of a table's rows has failed. */
#define CHECK_IN_CHILD(body, row)                                                 \
	do {                                                                      \
		pid_t row_child = fork();                                         \
		int row_status = -1;                                              \
                                                                                  \
		if (!row_child) {                                                 \
			setpgid(0, 0);                                            \
			prctl(PR_SET_PDEATHSIG, SIGKILL);                         \
			body;                                                     \
			_exit(EXIT_SUCCESS);                                      \
		}                                                                 \
		CHECK_OK(waitpid(row_child, &row_status, 0));                     \
		if (row_status)                                                   \
			check_failed(__FILE__, __LINE__, #body, row, row_status); \
	} while (0)

#endif
