/* SPDX-License-Identifier: MIT */
/* coalesce, batch and bysyscall/batch.h: the modes for stream sockets. */
#ifndef BYSYSCALL_IO_TCP_H
#define BYSYSCALL_IO_TCP_H

#include "io/socket/socket.h"

#pragma GCC visibility push(hidden)

#define LONGEST_QUEUED 16384
#define MOST_PEEKS 128

struct stream {
	uint32_t ports; /* ours, and in the other half the peer's */
	uint16_t segment_size;
	uint8_t peek, peeks_to_skip;
	bool is_read, follows_long_write;
	bool is_corked, owns_cork; /* as the program believes; if we own it, the kernel's is off */
	bool is_unpushed,
		needed_push; /* the cork's removal must push some bytes; the last one had to */
	bool has_pushed, is_split; /* under this cork, as sendfile() does; and more has followed */
};

#define STREAM(socket) MODE_STATE(socket, struct stream)

/* stream.c */
extern const struct socket_type stream_type;
bool stream_start(struct socket *socket, int fd);
/* Returns false if the kernel must be told. */
bool stream_set_cork(struct socket *socket, int fd, bool on);

/* coalesce.c */
extern THREAD_LOCAL int held_header; /* its descriptor, or zero */
/* Notes a write. Returns whether it is a header that should wait for its body. */
bool coalesce_guess(int fd, size_t size, bool is_from_file);
void coalesce_hold(int fd);
/* The thread is doing something else than writing a body. */
void coalesce_push(void);

/* deliver.c */
deliverer stream_deliver;
/* Makes one request of each socket's adjacent output. Returns the number of requests. */
unsigned int stream_submit(struct queue *queue, struct ring *ring, const struct entry *entry,
			   const struct entry *end);
/* Whether more output for @fd can be queued. Two requests for it could leave a gap. */
bool stream_may_append(const struct socket *socket, int fd, const struct queue_view *view);
/* For bytes that the program believes to have left. They leave now, or the connection fails. */
void stream_send_whole(int fd, const char *bytes, size_t size);
void stream_fail(int fd, long error);

/* peek.c */
struct ready_sockets {
	int fds[MOST_PEEKS], count;
};

void peek_consider(struct ready_sockets *ready, int fd);
void peek_at(const struct ready_sockets *ready);
bool peek_answer(struct socket *socket, struct transfer *transfer);

/* by_hand.c */
bool by_hand_send(struct transfer *transfer);

#pragma GCC visibility pop

#endif
