// SPDX-License-Identifier: MIT
/*
 * Usage: file_server PORT FILE
 *
 * Answers every request with the file, as lwan does with one of over 16 KiB: a header with
 * MSG_MORE, and then sendfile(). It does next to nothing else, so that any cost of a mode shows.
 */
#include <err.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define MOST_EVENTS 128

static void add(int epoll, int fd)
{
	if (epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN, { .fd = fd } }))
		err(1, "epoll_ctl");
}

static int listen_on(int port)
{
	const struct sockaddr_in address = {
		AF_INET, htons(port), { htonl(INADDR_LOOPBACK) }, { 0 }
	};
	const int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (setsockopt(fd, SOL_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, &address, sizeof(address)) || listen(fd, MOST_EVENTS))
		err(1, "cannot listen on loopback");
	return fd;
}

int main(int argc, char **argv)
{
	const int file = argc == 3 ? open(argv[2], O_RDONLY) : -1, epoll = epoll_create1(0);
	const long size = lseek(file, 0, SEEK_END);
	struct epoll_event events[MOST_EVENTS];
	char header[64], request[4096];
	const int length = snprintf(header, sizeof(header),
				    "HTTP/1.1 200 OK\r\nContent-Length: %ld\r\n\r\n", size);
	int listener;

	if (size < 0)
		errx(2, "usage: file_server PORT FILE");
	signal(SIGPIPE, SIG_IGN);
	listener = listen_on(atoi(argv[1]));
	add(epoll, listener);
	for (;;)
		for (int count = epoll_wait(epoll, events, MOST_EVENTS, -1), i = 0; i < count;
		     i++) {
			const int fd = events[i].data.fd;

			if (fd == listener)
				add(epoll, accept4(listener, NULL, NULL, SOCK_NONBLOCK));
			else if (read(fd, request, sizeof(request)) <= 0 ||
				 send(fd, header, length, MSG_MORE) != length ||
				 sendfile(fd, file, &(off_t){ 0 }, size) != size)
				close(fd);
		}
}
