/* SPDX-License-Identifier: MIT */
/* Connections whose ends are linked, and ways to see that they are. */
#ifndef BYSYSCALL_TEST_LINKED_H
#define BYSYSCALL_TEST_LINKED_H

#include <sys/un.h>

#include "../sockets/at_work.h"

#define LOCAL IO("local")

static int family = AF_INET;

#define TEST_BOTH(name)                      \
	static void name##_body(void);       \
	TEST(name, LOCAL)                    \
	{                                    \
		name##_body();               \
	}                                    \
	TEST(name##_on_a_unix_socket, LOCAL) \
	{                                    \
		family = AF_UNIX;            \
		name##_body();               \
	}                                    \
	static void name##_body(void)

struct name {
	union {
		struct sockaddr_in ip;
		struct sockaddr_un path;
	};
	socklen_t size;
};

static inline int listen_anywhere(struct name *name)
{
	const int fd = family == AF_INET ? bound_socket(SOCK_STREAM, &name->ip)
					 : socket(AF_UNIX, SOCK_STREAM, 0);

	if (family == AF_UNIX)
		CHECK_OK(bind(fd, &(struct sockaddr){ .sa_family = AF_UNIX }, sizeof(sa_family_t)));
	name->size = sizeof(name->path);
	CHECK(!getsockname(fd, &name->path, &name->size) && !listen(fd, 1));
	return fd;
}

static inline int connect_to(const struct name *name)
{
	const int fd = socket(family, SOCK_STREAM, 0);

	CHECK_OK(connect(fd, &name->path, name->size));
	return fd;
}

struct pair {
	int near, far;
};

/* Both ends block, and both are made through libc. */
static inline struct pair open_pair(void)
{
	struct name name;
	const int listener = listen_anywhere(&name);
	struct pair pair = { connect_to(&name), -1 };

	CHECK_OK(pair.far = accept(listener, NULL, NULL));
	close(listener);
	return pair;
}

static inline uint64_t reads_of_this_thread(void)
{
	static __thread struct spy_cell *cell;
	static __thread long owner;

	if (owner != sys(SYS_gettid)) {
		owner = sys(SYS_gettid);
		cell = spy_begin();
	}
	return spy_count(cell, SYS_read) + spy_count(cell, SYS_recvfrom) +
	       spy_count(cell, SYS_recvmsg);
}

/* It grows when the socket's input comes through the kernel. A Unix socket counts nothing itself.
 */
static inline uint64_t kernel_traffic(int fd)
{
	struct {
		struct tcp_info start;
		uint64_t pacing_rate, most_pacing_rate, bytes_acked, bytes_received;
	} info = { .bytes_received = 0 };

	if (family == AF_UNIX)
		return reads_of_this_thread();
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
	const uint64_t before = kernel_traffic(pair.near) + kernel_traffic(pair.far);

	say(pair.near, "q");
	expect_text(pair.far, "q");
	say(pair.far, "a");
	expect_text(pair.near, "a");
	return kernel_traffic(pair.near) + kernel_traffic(pair.far) == before;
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
	struct name name;
	const int listener = listen_anywhere(&name);
	int fd;
	char byte;

	*child = fork();
	if (!*child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		CHECK_OK(listen(listener, 1)); /* for SO_PEERCRED */
		for (fd = accept(listener, NULL, NULL); read(fd, &byte, 1) == 1;)
			byte == 'q' || !on_other ? say(fd, "a") : on_other(fd);
		_exit(EXIT_SUCCESS);
	}
	close(listener);
	/* No link is made so soon after a fork, and to try only puts it off. */
	usleep(110000);
	return connect_to(&name);
}

/* Returns whether the kernel did not have the answer. */
static inline bool ask(int fd)
{
	const uint64_t before = kernel_traffic(fd);

	say(fd, "q");
	expect_text(fd, "a");
	return kernel_traffic(fd) == before;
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
