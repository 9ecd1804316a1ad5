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
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "timing.h"

#define ROUNDS 81
#define SLICE 50e6
#define MOST_SERVERS 4
#define MOST_CONNECTIONS 64
#define PATIENCE_MILLISECONDS 5000
#define MOST_SAMPLES (1 << 20)

struct connection {
	int fd;
	long awaited; /* bytes of the response */
	double asked_at;
};

struct server {
	clockid_t clock;
	int epoll;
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

static void open_link(const struct server *server, struct connection *link, int type,
		      const struct sockaddr_in *address)
{
	link->fd = socket(AF_INET, type, 0);
	setsockopt(link->fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	setsockopt(link->fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ .tv_usec = 500000 },
		   sizeof(struct timeval));
	if (connect(link->fd, address, sizeof(*address)))
		err(1, "connect");
	epoll_ctl(server->epoll, EPOLL_CTL_ADD, link->fd,
		  &(struct epoll_event){ EPOLLIN, { link } });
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
	server->epoll = epoll_create1(0);
	for (int i = 0; i < count; i++)
		open_link(server, &server->connections[i], type, &address);
	ask(server, server->connections);
	while ((got = recv(server->connections->fd, bytes, sizeof(bytes), 0)) > 0)
		server->response_size += got;

	if (!server->response_size)
		errx(1, "%s did not answer", name);
}

/* As wrk and redis-benchmark do, it sleeps in epoll. */
static struct connection *next_ready(const struct server *server)
{
	static struct epoll_event events[MOST_CONNECTIONS];
	static int next, ready;

	if (next == ready) {
		next = 0;
		ready = epoll_wait(server->epoll, events, count, PATIENCE_MILLISECONDS);
		if (ready <= 0)
			errx(1, "a response is missing");
	}
	return events[next++].data.ptr;
}

/* So as to be cheaper than the server, it does not copy what it receives. */
static long run_slice(struct server *server, double end)
{
	long responses = 0;

	for (int i = 0; i < count; i++)
		ask(server, &server->connections[i]);
	for (int due = count; due;) {
		struct connection *link = next_ready(server);
		long got = recv(link->fd, bytes, sizeof(bytes), MSG_TRUNC);
		double time = now();

		if (got <= 0)
			errx(1, "a response is missing");
		if ((link->awaited -= got))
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
		open_server(&servers[i], strcmp(argv[1], "tcp") ? SOCK_DGRAM : SOCK_STREAM,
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
