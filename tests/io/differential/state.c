// SPDX-License-Identifier: MIT
/* The shared state, and the log of observations in it. Logging makes no syscall. */
#include "state.h"

#include <stdarg.h>

struct state *state;

void map_state(void)
{
	state = mmap(NULL, sizeof(*state), PROT_READ | PROT_WRITE, MAP_SHARED, STATE_FD, 0);
	MUST(state == MAP_FAILED ? -1 : 0);
}

long must(long result, const char *what)
{
	if (result >= 0)
		return result;
	fprintf(stderr, "%s: %s\n", what, strerror(result == -1 ? errno : (int)-result));
	_exit(EXIT_BROKEN);
}

void observe(const char *format, ...)
{
	size_t room = sizeof(state->log) - state->log_size;
	va_list arguments;
	size_t size;

	va_start(arguments, format);
	size = vsnprintf(state->log + state->log_size, room, format, arguments);
	va_end(arguments);
	MUST(size < room ? 0 : -ENOSPC);
	state->log_size += size;
}

/* Takes a count, or a negative error number. */
void observe_result(const char *name, long result)
{
	if (result < 0)
		observe(" %s=%s", name, strerrorname_np((int)-result));
	else
		observe(" %s=%ld", name, result);
}

long milliseconds(void)
{
	struct timespec now = { 0 };

	sys(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

struct sockaddr_in loopback(int port)
{
	return (struct sockaddr_in){ .sin_family = AF_INET,
				     .sin_port = htons(port),
				     .sin_addr = { htonl(INADDR_LOOPBACK) } };
}

void move_descriptor(long from, int to)
{
	MUST(sys(SYS_dup3, MUST(from), to, 0));
	sys(SYS_close, from);
}

int *rights_init(struct rights *rights, int fd, int number)
{
	struct cmsghdr *header = (struct cmsghdr *)rights->control;

	*rights = (struct rights){ .message = { .msg_iov = &rights->part,
						.msg_iovlen = 1,
						.msg_control = rights->control,
						.msg_controllen = sizeof(rights->control) },
				   .part = { &rights->number, sizeof(number) },
				   .number = number };
	header->cmsg_len = CMSG_LEN(sizeof(fd));
	header->cmsg_level = SOL_SOCKET;
	header->cmsg_type = SCM_RIGHTS;
	return memcpy(CMSG_DATA(header), &fd, sizeof(fd));
}
