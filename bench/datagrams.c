// SPDX-License-Identifier: MIT
/*
 * Usage: datagrams PORT | raw
 *
 * With a port, it is a UDP echo server on loopback. Otherwise it prints the median nanoseconds that
 * it takes to receive a packet from a full raw socket.
 */
#include <err.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "sys.h"
#include "timing.h"

#define EXPERIMENTAL_PROTOCOL 253
#define BURST 128
#define BURSTS 501

static struct sockaddr_in address = { .sin_family = AF_INET };
static char bytes[2048];
static int fd;

static void receive(long count)
{
	while (count--)
		if (recv(fd, bytes, sizeof(bytes), 0) < 0)
			err(1, "recv");
}

static int time_raw_socket(void)
{
	double samples[BURSTS];

	fd = socket(AF_INET, SOCK_RAW, EXPERIMENTAL_PROTOCOL);
	for (int burst = 0; burst < BURSTS; burst++) {
		for (int i = 0; i < BURST; i++)
			sys(SYS_sendto, fd, bytes, 64, 0, &address, sizeof(address));
		samples[burst] = time_batch(receive, BURST) / BURST;
	}
	return printf("%f\n", quantile(samples, BURSTS, 0.5)) < 0;
}

int main(int argc, char **argv)
{
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	if (argc != 2 || !strcmp(argv[1], "raw"))
		return time_raw_socket();
	address.sin_port = htons(atoi(argv[1]));
	fd = socket(AF_INET, SOCK_DGRAM, 0);
	/* The TCP port only shows that we are up. */
	if (bind(fd, &address, sizeof(address)) || bind(listener, &address, sizeof(address)) ||
	    listen(listener, 8))
		err(1, "bind");
	for (;;) {
		socklen_t size = sizeof(address);
		long got = recvfrom(fd, bytes, sizeof(bytes), 0, &address, &size);

		if (got < 0 || sendto(fd, bytes, got, 0, &address, size) < 0)
			err(1, "echo");
	}
}
