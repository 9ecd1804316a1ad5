// SPDX-License-Identifier: MIT
/*
 * Usage: datagrams PORT [shared] | raw | raw-unnamed | one-peer
 *
 * With a port, it is a UDP echo server on loopback, whose socket a child may have held too.
 * Otherwise it prints the median nanoseconds a packet, through libc and through the preload in
 * turns, that it takes to drain a raw socket, or to echo one peer's backlog.
 */
#include <dlfcn.h>
#include <err.h>
#include <gnu/lib-names.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sys.h"
#include "timing.h"

#define EXPERIMENTAL_PROTOCOL 253
#define BURST 128
#define BURSTS 1001

static __typeof__(recvfrom) *receive_from = recvfrom;
static __typeof__(sendto) *send_to = sendto;
static struct sockaddr_in address = { .sin_family = AF_INET };
static char bytes[2048];
static int fd;
static bool wants_peer;

static void receive(long count)
{
	struct sockaddr_in peer;

	while (count--)
		if (receive_from(fd, bytes, sizeof(bytes), 0, wants_peer ? &peer : NULL,
				 &(socklen_t){ sizeof(peer) }) < 0)
			err(1, "recv");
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

static int time_backlogs(void (*work)(long), int peer)
{
	void *libraries[] = { dlopen(LIBC_SO, RTLD_NOW), RTLD_DEFAULT };
	static double samples[2][BURSTS];

	for (int burst = 0; burst < 2 * BURSTS; burst++) {
		receive_from = dlsym(libraries[burst % 2], "recvfrom");
		send_to = dlsym(libraries[burst % 2], "sendto");
		for (int i = 0; i < BURST; i++)
			sys(SYS_sendto, peer, bytes, 64, 0, &address, sizeof(address));
		samples[burst % 2][burst / 2] = time_batch(work, BURST) / BURST;
		for (int i = 0; i < BURST && peer != fd; i++)
			if (sys(SYS_recvfrom, peer, bytes, sizeof(bytes), 0) != 64)
				errx(1, "a reply is wrong");
	}
	return printf("%f %f\n", quantile(samples[0], BURSTS, 0.5),
		      quantile(samples[1], BURSTS, 0.5)) < 0;
}

int main(int argc, char **argv)
{
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	if (argc < 2)
		errx(2, "usage: datagrams PORT [shared] | raw | raw-unnamed | one-peer");
	wants_peer = !strcmp(argv[1], "raw");
	if (wants_peer || !strcmp(argv[1], "raw-unnamed")) {
		fd = socket(AF_INET, SOCK_RAW, EXPERIMENTAL_PROTOCOL);
		return time_backlogs(receive, fd);
	}
	address.sin_port = htons(atoi(argv[1]));
	fd = socket(AF_INET, SOCK_DGRAM, 0);
	if (bind(fd, &address, sizeof(address)) ||
	    getsockname(fd, &address, &(socklen_t){ sizeof(address) }))
		err(1, "bind");
	if (!strcmp(argv[1], "one-peer"))
		return time_backlogs(echo, socket(AF_INET, SOCK_DGRAM, 0));
	if (argc > 2 && !fork())
		return 0;
	/* The TCP port only shows that we are up. */
	if (bind(listener, &address, sizeof(address)) || listen(listener, 8))
		err(1, "listen");
	echo(-1);
	return 0;
}
