/* SPDX-License-Identifier: MIT */
/* packets: a blocking raw or packet socket is read several packets at a time. */
#ifndef BYSYSCALL_IO_PACKETS_H
#define BYSYSCALL_IO_PACKETS_H

#include <sys/epoll.h>

#include "io/socket/socket.h"

#pragma GCC visibility push(hidden)

#define ANY_DESCRIPTOR (-1)

extern bool has_raw_sockets; /* or has had */
extern const struct socket_type packets_type;
bool packets_start(struct socket *socket, int fd);

/* What was read ahead outlives the socket's management, and any thread may use these. */
bool packets_take(struct transfer *transfer);
/* Of the next packet that is held for @fd, or -1. */
int packets_next_size(int fd);
/* For @fd, or for a socket in the epoll @fd. */
bool packets_are_held(int fd);
void packets_closing(int fd);
void packets_registered(int fd, int epoll, const struct epoll_event *event);
/* Returns the new count. */
int packets_add_events(int epoll, struct epoll_event *events, int count, int room);

#pragma GCC visibility pop

#endif
