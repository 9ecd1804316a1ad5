/* SPDX-License-Identifier: MIT */
/*
 * What the harness shares with the program under test. It lives in a memfd, so it survives fork,
 * exec and a kill. The peers use only sys(), so the library never hears of them.
 */
#ifndef BYSYSCALL_DIFFERENTIAL_STATE_H
#define BYSYSCALL_DIFFERENTIAL_STATE_H

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "sys.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define UNUSED __attribute__((unused))
#define EXIT_BROKEN 99 /* the test's own set-up failed */

#define STREAM_SLOTS 8
#define SLOTS 10 /* the rest are for UDP */
#define MOST_CONNECTIONS 200
#define UDP_PEERS 3
#define UDP_PEER_PORT 7000
#define MOST_DATAGRAMS 8192
#define MOST_PACKETS 8192
#define PACKET_PROTOCOL 253 /* reserved for experiments */

/* Every payload is a piece of one text, so its place says what it must hold. */
#define TEXT_PERIOD 131071
#define LONGEST_TRANSFER 131072

/* Clear of the program's own descriptors. */
enum {
	STATE_FD = 210,
	TEXT_FD,
	BARRIER_FD,
	PACKET_PEER_FD,
	TO_HARNESS_FD,
	FROM_PROGRAM_FD,
	RING_FD,
	FIRST_UDP_PEER_FD,
	FIRST_TCP_PEER_FD = 300,
};

struct connection {
	long accepted, received; /* from the program, by its calls and by the peer */
	long finished;		 /* of those accepted, the bytes that no MSG_MORE or cork holds */
	long sent, taken;	 /* the other way */
	long offered;		 /* by the program since the peer last read */
	bool is_wrong;		 /* the peer got bytes that were not sent */
	int end;		 /* what the peer saw: 0, END_CLEAN or END_RESET */
	bool peer_has_shut, peer_is_gone, is_shut_for_reading, is_shut_for_writing;
	bool has_sent_urgent, has_urgent_inline;

	/* In these states the kernel's timers decide when output leaves. */
	bool is_tiny, is_corked, has_more, has_nagle, has_burst;
};

enum {
	END_CLEAN = 1,
	END_RESET
};

struct slot {
	bool is_open, is_blocking;
	int fd, alias, watched_fd;
	short events;
	int connection; /* TCP */
	int port, peer; /* UDP; the peer is -1 unless it is connected */
};

struct udp_peer {
	bool is_gone, is_wrong;
	int accepted, received, oldest, newest, overtaken;
	struct datagram {
		int size, port;
		bool has_arrived;
	} datagrams[MOST_DATAGRAMS];
};

/* Calls that show a mode at work. The names are in harness.c. */
enum evidence {
	NO_EVIDENCE,
	BYPASSED_PREAD,
	BYPASSED_LOOKUP,
	SENT_AS_HEADER,
	BYPASSED_STREAM_CALL,
	BYPASSED_DATAGRAM_SEND,
	BYPASSED_PACKET_READ,
	EVIDENCE_KINDS
};

struct state {
	long patience; /* in milliseconds: far longer than anything that is going to happen takes */
	size_t next_step, log_size;
	long evidence[EVIDENCE_KINDS];
	int images, epoll, eventfd, pipe[2], file, datagram_sockets, connection_count;
	bool has_overlay;
	struct slot slots[SLOTS];
	struct connection connections[MOST_CONNECTIONS];
	struct udp_peer udp_peers[UDP_PEERS];
	struct {
		int fd, alias, sent, unread, oldest, image;
		bool may_have_lost, is_read[MOST_PACKETS];
	} packets;
	char text[TEXT_PERIOD + LONGEST_TRANSFER];
	char script[4 << 20], log[8 << 20];
};

extern struct state *state;

/* state.c */
void map_state(void);
long must(long result, const char *what);
#define MUST(call) must((long)(call), #call)
void observe(const char *format, ...) __attribute__((format(printf, 1, 2)));
void observe_result(const char *name, long result);
long milliseconds(void);
struct sockaddr_in loopback(int port);
void move_descriptor(long from, int to);

/* peers.c */
const char *output_text(const struct connection *connection, long offset);
const char *input_text(const struct connection *connection, long offset);
const char *datagram_text(int peer, int index);
int peer_fd(const struct connection *connection);
void await_loopback(void);
void stream_peer_read(struct connection *connection);
void stream_peer_await(struct connection *connection, bool until_end);
void observe_stream_peer(const struct connection *connection);
void datagram_peer_read(int peer);
void datagram_peer_await(int peer);
void observe_datagram_peer(int peer);

/* A message that carries one descriptor, and a number. */
struct rights {
	struct msghdr message;
	struct iovec part;
	int number;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

/* Returns where the descriptor is. */
int *rights_init(struct rights *rights, int fd, int number);

#endif
