// SPDX-License-Identifier: MIT
/*
 * Usage: datagrams PORT [shared] | raw | raw-unnamed | one-peer
 *
 * With a port, it is a UDP echo server on loopback, whose socket a child may have held too.
 * Otherwise it prints the median nanoseconds a packet, by inline syscalls and by the preload in
 * turns, that it takes to drain a raw socket, or to echo one peer's backlog.
 */
#include <err.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sys.h"
#include "timing.h"

#define EXPERIMENTAL_PROTOCOL 253 /* and 254 */
#define BURST 128
#define BURSTS 1001
#define PATIENCE_SECONDS 120

/* The two sides have a socket each, so that neither reads around the other's buffer. */
struct side {
	int fd;
	struct sockaddr_in address;
	double samples[BURSTS];
};

/* To find libc's own functions would make the modes stand aside. */
#define receive_from(...) (is_inline ? sys(SYS_recvfrom, __VA_ARGS__) : recvfrom(__VA_ARGS__))
#define send_to(...) (is_inline ? sys(SYS_sendto, __VA_ARGS__) : sendto(__VA_ARGS__))

static char bytes[2048];
static int fd;
static bool wants_peer, is_inline;

static void receive(long count)
{
	struct sockaddr_in peer;

	while (count--) {
		socklen_t size = sizeof(peer);

		if (receive_from(fd, bytes, sizeof(bytes), 0, wants_peer ? &peer : NULL,
				 wants_peer ? &size : NULL) < 0)
			err(1, "recv");
	}
}

static void echo(long count)
{
	while (count--) {
		struct sockaddr_in peer;
		socklen_t size = sizeof(peer);
		long got = receive_from(fd, bytes, sizeof(bytes), 0, &peer, &size);

		if (got < 0 || send_to(fd, bytes, got, 0, &peer, size) < 0)
			err(1, "echo");
	}
	/* As a server would, and so that the last replies are sent and timed. */
	receive_from(fd, bytes, sizeof(bytes), MSG_DONTWAIT, NULL, NULL);
}

static int bound_socket(int type, int protocol, int port, struct sockaddr_in *address)
{
	int bound = socket(AF_INET, type, protocol);

	*address = (struct sockaddr_in){ AF_INET, htons(port), { htonl(INADDR_LOOPBACK) }, { 0 } };
	if (bound < 0 || bind(bound, address, sizeof(*address)) ||
	    getsockname(bound, address, &(socklen_t){ sizeof(*address) }))
		err(1, "cannot open a socket on loopback");
	return bound;
}

static void take_replies(int peer)
{
	for (int i = 0; i < BURST; i++)
		if (sys(SYS_recvfrom, peer, bytes, sizeof(bytes), 0) != 64)
			errx(1, "a reply is wrong");
}

/*
 * A turn reads every packet of its burst, so all reading ahead is timed and none is left over.
 * The untimed calls are inline syscalls, which the preload does not see.
 */
static int time_backlogs(bool raw)
{
	static struct side sides[2];
	int peer = raw ? -1 : socket(AF_INET, SOCK_DGRAM, 0);

	alarm(PATIENCE_SECONDS); /* a lost packet would block us for ever */
	/* Raw sockets of one protocol would each get a copy of every packet. */
	for (int i = 0; i < 2; i++)
		sides[i].fd =
			bound_socket(raw ? SOCK_RAW : SOCK_DGRAM,
				     raw ? EXPERIMENTAL_PROTOCOL + i : 0, 0, &sides[i].address);
	for (int burst = 0, order[2]; burst < 2 * BURSTS; burst++) {
		struct side *side;

		if (!(burst % 2))
			shuffle(order, 2);
		side = &sides[order[burst % 2]];
		fd = side->fd;
		is_inline = side == sides;
		for (int i = 0; i < BURST; i++)
			sys(SYS_sendto, raw ? fd : peer, bytes, 64, 0, &side->address,
			    sizeof(side->address));
		side->samples[burst / 2] = time_batch(raw ? receive : echo, BURST) / BURST;
		if (!raw)
			take_replies(peer);
	}
	return printf("%f %f\n", quantile(sides[0].samples, BURSTS, 0.5),
		      quantile(sides[1].samples, BURSTS, 0.5)) < 0;
}

int main(int argc, char **argv)
{
	struct sockaddr_in address;

	if (argc < 2)
		errx(2, "usage: datagrams PORT [shared] | raw | raw-unnamed | one-peer");
	wants_peer = !strcmp(argv[1], "raw");
	if (wants_peer || !strcmp(argv[1], "raw-unnamed"))
		return time_backlogs(true);
	if (!strcmp(argv[1], "one-peer"))
		return time_backlogs(false);
	fd = bound_socket(SOCK_DGRAM, 0, atoi(argv[1]), &address);
	if (argc > 2 && !fork())
		return 0;
	/* The TCP port only shows that we are up. */
	if (listen(bound_socket(SOCK_STREAM, 0, atoi(argv[1]), &address), 8))
		err(1, "listen");
	echo(-1);
	return 0;
}
