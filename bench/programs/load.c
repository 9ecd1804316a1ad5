// SPDX-License-Identifier: MIT
/*
 * Usage: load tcp|tcp-close|udp CONNECTIONS ROUNDS REQUEST PORT:PID...
 *
 * Loads servers on loopback in turn, a slice at a time, with one request in flight on each
 * connection. With tcp-close, the server must close each connection after its response. A PORT
 * may be the path of a Unix socket.
 *
 * Once the connections are open and in use, it prints an empty line and waits for its input to
 * end. Then for each slice it prints the responses, the nanoseconds, the server's and its own CPU
 * nanoseconds, the 99th percentile of the latency, and the responses in the untimed warm-up.
 */
#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "timing.h"

#define SLICE 40e6
#define MOST_SERVERS 4
#define MOST_CONNECTIONS 256
#define LONGEST_LINE 256
#define PATIENCE_SECONDS 5
#define MOST_SAMPLES (1 << 20)

struct connection {
	int fd;
	long awaited; /* bytes of the response */
	double asked_at;
};

struct server {
	union {
		struct sockaddr_in inet;
		struct sockaddr_un path;
	} address;
	clockid_t clock;
	int epoll;
	long response_size;
	struct connection connections[MOST_CONNECTIONS];
};

static const char *request;
static int count, type;
static bool reconnects;

static char bytes[1 << 20];
static double latencies[MOST_SAMPLES];

static double cpu_time(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static int connect_to(const struct server *server)
{
	int fd = socket(server->address.inet.sin_family, type, 0);

	/* Closing with a reset leaves nothing in TIME_WAIT to slow down later slices. */
	if (reconnects)
		setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 },
			   sizeof(struct linger));
	else
		setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	if (connect(fd, &server->address.inet, sizeof(server->address.path)))
		err(1, "connect");
	return fd;
}

static void send_request(int fd)
{
	if (send(fd, request, strlen(request), MSG_NOSIGNAL) < 0)
		err(1, "send");
}

static void ask(const struct server *server, struct connection *link)
{
	link->asked_at = now();
	link->awaited = server->response_size;
	if (link->fd < 0) {
		link->fd = connect_to(server);
		epoll_ctl(server->epoll, EPOLL_CTL_ADD, link->fd,
			  &(struct epoll_event){ EPOLLIN, { link } });
	}
	send_request(link->fd);
}

/* An HTTP response states its length. The other kinds are short enough to come in one piece. */
static long first_response_size(const struct server *server)
{
	int fd = connect_to(server);
	long size = 0, received = 0;

	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ .tv_sec = PATIENCE_SECONDS },
		   sizeof(struct timeval));
	send_request(fd);
	while (!size || received < size) {
		long kept = size ? 0 : received;
		long got = recv(fd, bytes + kept, sizeof(bytes) - kept - 1, 0);
		const char *body, *length;

		if (got <= 0)
			errx(1, "the first response is missing");
		received += got;
		bytes[kept + got] = '\0';
		if (!strstr(request, " HTTP/")) {
			size = received;
		} else if (!size && (body = strstr(bytes, "\r\n\r\n"))) {
			length = strcasestr(bytes, "Content-Length:");
			if (strstr(bytes, "HTTP/1.1 200 ") != bytes || !length)
				errx(1, "the first response is not a 200 with a length: %.12s",
				     bytes);
			size = body + 4 - bytes + atol(strchr(length, ':') + 1);
		}
	}
	close(fd);
	return size;
}

/* Every response must be as long as the first. */
static void open_server(struct server *server, const char *name)
{
	const char *pid = strchr(name, ':');

	if (!pid || clock_getcpuclockid(atoi(pid + 1), &server->clock))
		errx(2, "%s is not PORT:PID", name);
	server->address.inet = (struct sockaddr_in){
		AF_INET, htons(atoi(name)), { htonl(INADDR_LOOPBACK) }, { 0 }
	};
	if (*name == '/') {
		server->address.path.sun_family = AF_UNIX;
		snprintf(server->address.path.sun_path, sizeof(server->address.path.sun_path),
			 "%.*s", (int)(pid - name), name);
	}
	server->epoll = epoll_create1(0);
	server->response_size = first_response_size(server);
	for (int i = 0; i < count; i++)
		server->connections[i].fd = -1;
}

/* As wrk and redis-benchmark do, it sleeps in epoll. */
static struct connection *next_ready(const struct server *server)
{
	static struct epoll_event events[MOST_CONNECTIONS];
	static int next, ready;

	if (next == ready) {
		next = 0;
		ready = epoll_wait(server->epoll, events, count, PATIENCE_SECONDS * 1000);
		if (ready <= 0)
			errx(1, "a response is missing");
	}
	return events[next++].data.ptr;
}

/* Returns whether the response is complete. So as to be cheaper than the server, it does not copy.
 */
static bool receive(struct connection *link)
{
	long got = recv(link->fd, bytes, sizeof(bytes), MSG_TRUNC);

	if (reconnects && !got && !link->awaited) {
		close(link->fd);
		link->fd = -1;
		return true;
	}
	if (got <= 0 || got > link->awaited)
		errx(1, "a response is missing, or not as long as the first");
	link->awaited -= got;
	return !reconnects && !link->awaited;
}

static long run_slice(struct server *server, double end)
{
	long responses = 0;

	for (int i = 0; i < count; i++)
		ask(server, &server->connections[i]);
	for (int due = count; due;) {
		struct connection *link = next_ready(server);
		double time;

		if (!receive(link))
			continue;
		time = now();
		latencies[responses++ % MOST_SAMPLES] = time - link->asked_at;
		if (time < end)
			ask(server, link);
		else
			due--;
	}
	return responses;
}

static void time_slice(struct server *server, char line[LONGEST_LINE])
{
	long warm_up = run_slice(server, now() + SLICE / 10);
	double server_cpu = cpu_time(server->clock), own_cpu = cpu_time(CLOCK_PROCESS_CPUTIME_ID);
	double start = now();
	long responses = run_slice(server, start + SLICE);
	double elapsed = now() - start;

	server_cpu = cpu_time(server->clock) - server_cpu;
	own_cpu = cpu_time(CLOCK_PROCESS_CPUTIME_ID) - own_cpu;
	snprintf(line, LONGEST_LINE, "%ld %f %f %f %f %ld", responses, elapsed, server_cpu, own_cpu,
		 quantile(latencies, responses < MOST_SAMPLES ? responses : MOST_SAMPLES, 0.99),
		 warm_up);
}

int main(int argc, char **argv)
{
	static struct server servers[MOST_SERVERS];
	int server_count = argc - 5, rounds;

	if (server_count < 1 || server_count > MOST_SERVERS || (count = atoi(argv[2])) < 1 ||
	    count > MOST_CONNECTIONS || (rounds = atoi(argv[3])) < 1)
		errx(2, "usage: load tcp|tcp-close|udp CONNECTIONS ROUNDS REQUEST PORT:PID...");
	type = strcmp(argv[1], "udp") ? SOCK_STREAM : SOCK_DGRAM;
	reconnects = !strcmp(argv[1], "tcp-close");
	request = argv[4];
	for (int i = 0; i < server_count; i++) {
		open_server(&servers[i], argv[5 + i]);
		run_slice(&servers[i], now() + SLICE);
	}
	putchar('\n');
	fflush(stdout);
	while (getchar() != EOF)
		;
	while (rounds--) {
		char lines[MOST_SERVERS][LONGEST_LINE];
		int order[MOST_SERVERS];

		shuffle(order, server_count);
		for (const int *i = order; i < order + server_count; i++)
			time_slice(&servers[*i], lines[*i]);
		for (int i = 0; i < server_count; i++)
			puts(lines[i]);
	}
	return 0;
}
