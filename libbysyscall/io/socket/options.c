// SPDX-License-Identifier: MIT
/* Socket options, and the room in a send buffer. */
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

#include "socket.h"

static const struct awkward_option {
	int level, name, when_off;
} awkward_options[] = {
	{ SOL_SOCKET, SO_RCVLOWAT, 1 },
	{ SOL_SOCKET, SO_PEEK_OFF, -1 },
	{ SOL_SOCKET, SO_TIMESTAMPING, 0 },
	{ SOL_TCP, TCP_NOTSENT_LOWAT, 0 },
	{ SOL_TCP, TCP_ULP, 0 },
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

void connection_reset(int fd)
{
	sys(SYS_connect, fd, &(struct sockaddr){ .sa_family = AF_UNSPEC }, sizeof(struct sockaddr));
}

void connection_push(int fd)
{
	if (option_get(fd, SOL_TCP, TCP_NODELAY))
		return;
	option_set(fd, SOL_TCP, TCP_NODELAY, 1);
	option_set(fd, SOL_TCP, TCP_NODELAY, 0);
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
