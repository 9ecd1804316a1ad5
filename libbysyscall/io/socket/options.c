// SPDX-License-Identifier: MIT
/* Socket options, and the room in a send buffer. */
#include <limits.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

#include "socket.h"

#ifndef SO_BUF_LOCK
#define SO_BUF_LOCK 72
#endif

/* With the default net.core.wmem_max. A larger buffer, once changed, could not be restored. */
#define LARGEST_SETTABLE_BUFFER (416 * 1024)

static const struct awkward_option {
	int level, name, when_off;
} awkward_options[] = {
	{ SOL_SOCKET, SO_RCVLOWAT, 1 },
	{ SOL_SOCKET, SO_PEEK_OFF, -1 },
	{ SOL_SOCKET, SO_TIMESTAMPING, 0 },
	{ SOL_SOCKET, SO_TIMESTAMPING_NEW, 0 },
	{ SOL_SOCKET, SO_ZEROCOPY, 0 },
	{ SOL_TCP, TCP_NOTSENT_LOWAT, 0 },
	{ SOL_TCP, TCP_ULP, 0 },
	{ SOL_TCP, TCP_REPAIR, 0 },
	{ SOL_UDP, UDP_CORK, 0 },
	{ SOL_UDP, UDP_SEGMENT, 0 },
};

int option_get(int fd, int level, int name)
{
	socklen_t size = sizeof(int);
	int value = 0;

	return sys(SYS_getsockopt, fd, level, name, &value, &size) ? -1 : value;
}

void option_set(int fd, int level, int name, int value)
{
	sys(SYS_setsockopt, fd, level, name, &value, sizeof(value));
}

/* It may have come from a listener, or from another process. */
bool has_awkward_option(int fd, int level)
{
	for (size_t i = 0; i < sizeof(awkward_options) / sizeof(*awkward_options); i++) {
		const struct awkward_option *option = &awkward_options[i];

		if ((option->level == SOL_SOCKET || option->level == level) &&
		    option_get(fd, option->level, option->name) > option->when_off)
			return true;
	}
	return false;
}

/* TCP charges what it has queued, and UDP what is on its way to the device. */
int send_buffer_room(int fd)
{
	uint32_t memory[SK_MEMINFO_VARS] = { 0 }, used;

	sys(SYS_getsockopt, fd, SOL_SOCKET, SO_MEMINFO, memory, &(socklen_t){ sizeof(memory) });
	used = memory[SK_MEMINFO_WMEM_QUEUED] > memory[SK_MEMINFO_WMEM_ALLOC]
		       ? memory[SK_MEMINFO_WMEM_QUEUED]
		       : memory[SK_MEMINFO_WMEM_ALLOC];
	return memory[SK_MEMINFO_SNDBUF] > used ? (int)(memory[SK_MEMINFO_SNDBUF] - used) : 0;
}

long with_larger_buffer(int fd, long (*send)(const void *what), const void *what)
{
	int size = option_get(fd, SOL_SOCKET, SO_SNDBUF);
	int locks = option_get(fd, SOL_SOCKET, SO_BUF_LOCK);
	long result;

	if (size > LARGEST_SETTABLE_BUFFER)
		return send(what);
	option_set(fd, SOL_SOCKET, SO_SNDBUF, INT_MAX);
	result = send(what);
	/* The kernel doubles what it is given, and stops tuning a size that has been set. */
	option_set(fd, SOL_SOCKET, SO_SNDBUF, size / 2);
	option_set(fd, SOL_SOCKET, SO_BUF_LOCK, locks);
	return result;
}
