/* SPDX-License-Identifier: MIT */
/* Connections whose ends are linked, and ways to see that they are. */
#ifndef BYSYSCALL_TEST_LINKED_H
#define BYSYSCALL_TEST_LINKED_H

#include "../sockets/at_work.h"

#define LOCAL IO("local")

struct pair {
	int near, far;
};

/* Both ends block, and both are made through libc. */
static inline struct pair open_pair(void)
{
	struct sockaddr_in name;
	const int listener = bound_socket(SOCK_STREAM, &name);
	struct pair pair = { socket(AF_INET, SOCK_STREAM, 0), -1 };

	CHECK_OK(listen(listener, 1));
	CHECK_OK(connect(pair.near, &name, sizeof(name)));
	CHECK_OK(pair.far = accept(listener, NULL, NULL));
	close(listener);
	return pair;
}

/* How many bytes the kernel has had for this socket. */
static inline uint64_t bytes_through_kernel(int fd)
{
	struct {
		struct tcp_info start;
		uint64_t pacing_rate, most_pacing_rate, bytes_acked, bytes_received;
	} info = { .bytes_received = 0 };

	CHECK_OK(sys(SYS_getsockopt, fd, SOL_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) }));
	return info.bytes_received;
}

static inline void expect_text(int fd, const char *text)
{
	char got[64] = "";

	CHECK_EQ(read(fd, got, sizeof(got) - 1), strlen(text));
	CHECK_EQ(strcmp(got, text), 0);
}

static inline void say(int fd, const char *text)
{
	CHECK_EQ(write(fd, text, strlen(text)), strlen(text));
}

/* One thread plays both ends. Returns whether the kernel had neither message. */
static inline bool exchange(struct pair pair)
{
	const uint64_t before = bytes_through_kernel(pair.near) + bytes_through_kernel(pair.far);

	say(pair.near, "q");
	expect_text(pair.far, "q");
	say(pair.far, "a");
	expect_text(pair.near, "a");
	return bytes_through_kernel(pair.near) + bytes_through_kernel(pair.far) == before;
}

static inline struct pair heat(struct pair pair)
{
	for (const long start = milliseconds_now(); !exchange(pair) && has_time_left(start);)
		continue;
	return pair;
}

static inline struct pair linked_pair(void)
{
	return heat(open_pair());
}

/* Returns a connection to a child, which answers each "q". */
static inline int serve_in_child(pid_t *child, void (*on_other)(int fd))
{
	struct sockaddr_in name;
	const int listener = bound_socket(SOCK_STREAM, &name);
	int fd;
	char byte;

	CHECK_OK(listen(listener, 1));
	*child = fork();
	if (!*child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		for (fd = accept(listener, NULL, NULL); read(fd, &byte, 1) == 1;)
			byte == 'q' || !on_other ? say(fd, "a") : on_other(fd);
		_exit(EXIT_SUCCESS);
	}
	close(listener);
	/* No link is made so soon after a fork, and to try only puts it off. */
	usleep(110000);
	fd = socket(AF_INET, SOCK_STREAM, 0);
	CHECK_OK(connect(fd, &name, sizeof(name)));
	return fd;
}

/* Returns whether the kernel did not have the answer. */
static inline bool ask(int fd)
{
	const uint64_t before = bytes_through_kernel(fd);

	say(fd, "q");
	expect_text(fd, "a");
	return bytes_through_kernel(fd) == before;
}

/* A few times running, so that the questions go through memory too. */
static inline void ask_until_linked(int fd)
{
	const long start = milliseconds_now();

	for (int streak = 0; streak < 8 && has_time_left(start);)
		streak = ask(fd) ? streak + 1 : 0;
}

static inline int lanes_mapped(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512];
	int count = 0;

	while (fgets(line, sizeof(line), maps))
		count += !!strstr(line, "bysyscall-lane");
	fclose(maps);
	return count;
}

#endif
