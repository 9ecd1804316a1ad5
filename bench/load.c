// SPDX-License-Identifier: MIT
/*
 * Usage: load tcp|udp CONNECTIONS REQUEST PORT:PID...
 *
 * Loads servers on loopback in turn, a slice at a time, with one request in flight on each
 * connection. For each slice it prints the server's index, the responses, the nanoseconds, the
 * server's CPU nanoseconds and the 99th percentile of the latency.
 */
#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "timing.h"

#define ROUNDS 15
#define SLICE 100e6
#define MOST_SERVERS 4
#define MOST_CONNECTIONS 64
#define MOST_SAMPLES (1 << 20)

struct connection {
	int fd;
	long awaited; /* bytes of the response, or 0 if none is due */
	double asked_at;
};

struct server {
	clockid_t clock;
	long response_size;
	struct connection connections[MOST_CONNECTIONS];
};

static const char *request;
static int count;
static char bytes[1 << 20];
static double latencies[MOST_SAMPLES];

static double cpu_time(const struct server *server)
{
	struct timespec time;

	clock_gettime(server->clock, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void ask(const struct server *server, struct connection *link)
{
	link->asked_at = now();
	link->awaited = server->response_size;
	if (send(link->fd, request, strlen(request), 0) < 0)
		err(1, "send");
}

/* Every response is as long as the first, which ends with a silence. */
static void open_server(struct server *server, int type, const char *name)
{
	struct sockaddr_in address = {
		AF_INET, htons(atoi(name)), { htonl(INADDR_LOOPBACK) }, { 0 }
	};
	const char *pid = strchr(name, ':');
	long got;

	if (!pid || clock_getcpuclockid(atoi(pid + 1), &server->clock))
		errx(2, "%s is not PORT:PID", name);
	for (struct connection *link = server->connections; link < server->connections + count;
	     link++) {
		link->fd = socket(AF_INET, type, 0);
		setsockopt(link->fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
		setsockopt(link->fd, SOL_SOCKET, SO_RCVTIMEO,
			   &(struct timeval){ .tv_usec = 200000 }, sizeof(struct timeval));
		if (connect(link->fd, &address, sizeof(address)))
			err(1, "connect");
	}
	ask(server, server->connections);
	while ((got = recv(server->connections->fd, bytes, sizeof(bytes), 0)) > 0)
		server->response_size += got;
	server->connections->awaited = 0;
	if (!server->response_size)
		errx(1, "%s did not answer", name);
}

/* It spins, so that the server never pays to wake it, and it does not copy what it receives. */
static long run_slice(struct server *server, double end)
{
	long responses = 0;

	for (int i = 0; i < count; i++)
		ask(server, &server->connections[i]);
	for (int due = count, i = 0; due; i = (i + 1) % count) {
		struct connection *link = &server->connections[i];
		long got = link->awaited
				   ? recv(link->fd, bytes, sizeof(bytes), MSG_DONTWAIT | MSG_TRUNC)
				   : -1;
		double time = now();

		if (!got || time > end + 50 * SLICE)
			errx(1, "a response is missing");
		if (got < 0 || (link->awaited -= got))
			continue;
		latencies[responses++ % MOST_SAMPLES] = time - link->asked_at;
		if (time < end)
			ask(server, link);
		else
			due--;
	}
	return responses;
}

int main(int argc, char **argv)
{
	static struct server servers[MOST_SERVERS];
	int server_count = argc - 4;

	if (server_count < 1 || server_count > MOST_SERVERS || (count = atoi(argv[2])) < 1 ||
	    count > MOST_CONNECTIONS)
		errx(2, "usage: load tcp|udp CONNECTIONS REQUEST PORT:PID...");
	request = argv[3];
	for (int i = 0; i < server_count; i++)
		open_server(&servers[i], strcmp(argv[1], "udp") ? SOCK_STREAM : SOCK_DGRAM,
			    argv[4 + i]);
	for (int slice = 0; slice < ROUNDS * server_count; slice++) {
		struct server *server = &servers[slice % server_count];
		double start, cpu;
		long responses;

		run_slice(server, now() + SLICE / 10);
		cpu = cpu_time(server);
		start = now();
		responses = run_slice(server, start + SLICE);
		printf("%d %ld %f %f ", slice % server_count, responses, now() - start,
		       cpu_time(server) - cpu);
		printf("%f\n", quantile(latencies,
					responses < MOST_SAMPLES ? responses : MOST_SAMPLES, 0.99));
	}
	return 0;
}
