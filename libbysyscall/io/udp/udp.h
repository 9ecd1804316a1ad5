/* SPDX-License-Identifier: MIT */
/* udp: the replies of a busy server leave in one syscall. */
#ifndef BYSYSCALL_IO_UDP_H
#define BYSYSCALL_IO_UDP_H

#include "io/socket/socket.h"

#pragma GCC visibility push(hidden)

struct udp {
	unsigned int serial; /* tells it from other sockets, and from itself before a change */
	unsigned int last_direct_turn;
	unsigned int streak; /* datagrams that have come with no wait between them */
	uint8_t reads_to_skip;
	bool is_read, is_connected, cannot_segment;
};

#define UDP(socket) MODE_STATE(socket, struct udp)

/* udp.c */
extern const struct socket_type udp_type;
bool udp_start(struct socket *socket, int fd);

/* deliver.c */
deliverer udp_deliver;
/* Holds @peer, a hash of a socket and an address, if the last datagram between them was taken. */
uint64_t *reached_slot(uint64_t peer);

#pragma GCC visibility pop

#endif
