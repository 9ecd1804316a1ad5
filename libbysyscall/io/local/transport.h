/* SPDX-License-Identifier: MIT */
/* What a link needs from its kind of socket: TCP (tcp.c), or a Unix stream (unix.c). */
#ifndef BYSYSCALL_IO_LOCAL_TRANSPORT_H
#define BYSYSCALL_IO_LOCAL_TRANSPORT_H

#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>

#include "io/socket/socket.h"

#pragma GCC visibility push(hidden)

/* Each is shown by an option that means nothing to the socket. meeting.c says what they are for. */
enum flag {
	FLAG_WILLING = 1,
	FLAG_BOUND = 2,
	FLAG_BEAT = 4,
};

struct peer {
	uint64_t cookie;
	unsigned int flags;
};

#define NOT_SHOWN "sock_diag does not show the other end"

struct transport {
	bool (*has_awkward_option)(int fd);
	/* Returns why it cannot, or NULL. */
	const char *(*ask_about_peer)(int fd, struct peer *peer);
	void (*set_flag)(int fd, enum flag flag, bool is_on);
	/* The reader's count of its input. It has grown since the @last, before some bytes came. */
	uint64_t (*count_input)(int fd, uint64_t last);
	/* Whether bytes have come since that count. @was_sent is the writer's word for it. */
	bool (*has_more_input)(int fd, uint64_t count, bool was_sent);
	/* The writer's question: whether a reader that is at this count has had everything. */
	bool (*is_output_read)(int fd, uint64_t count);
	/* For bytes that were taken back. @is_wanted unless the reader has said that it is leaving.
	 */
	void (*send_whole)(int fd, const char *bytes, size_t size, bool is_wanted);
	/* Makes a socket whose peer is gone give these bytes, and then an end of file. */
	void (*refill)(int fd, const char *bytes, size_t size);
};

extern const struct transport tcp_transport, unix_transport;

uint64_t tcp_mean_packet_size(int fd);

/* In the socket. */
static inline uint32_t queued_input(int fd)
{
	int queued = 0;

	sys(SYS_ioctl, fd, SIOCINQ, &queued);
	return queued;
}

static inline uint32_t queued_output(int fd)
{
	int queued = 0;

	sys(SYS_ioctl, fd, SIOCOUTQ, &queued);
	return queued;
}

/* diag.c */
struct diag_reply {
	struct nlmsghdr header;
	uint32_t words[66];
};

/* Asks about one socket in @fd's network. Returns why it cannot, or NULL. */
const char *diag_ask(int fd, const void *query, size_t size, struct diag_reply *reply);
/* An attribute from after the reply's first @skipped bytes, or NULL. */
const void *diag_attribute(const struct diag_reply *reply, size_t skipped, int type);

static inline uint64_t diag_cookie(const uint32_t halves[2])
{
	return (uint64_t)halves[1] << 32 | halves[0];
}

#pragma GCC visibility pop

#endif
