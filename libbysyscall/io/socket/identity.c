// SPDX-License-Identifier: MIT
/*
 * A program can close a socket, and reuse its number, by syscalls that we do not see. So a flush
 * first compares each socket's cookie, and drops what was queued if that has changed.
 *
 * Another thread could still get between that and the send. So each send also names a time of zero,
 * which a socket ignores once we have set SO_TXTIME on it, and which any new one refuses.
 */
#include <linux/net_tstamp.h>
#include <time.h>

#include "socket.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier): from glibc 2.32 */
EXPORT extern char __libc_single_threaded __attribute__((weak));

/* The time follows the header. */
static const union {
	char bytes[GUARD_SIZE];
	struct cmsghdr header;
} guard = { .header = { CMSG_LEN(sizeof(uint64_t)), SOL_SOCKET, SCM_TXTIME } };

uint64_t socket_cookie(int fd)
{
	uint64_t cookie = 0;

	sys(SYS_getsockopt, fd, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){ sizeof(cookie) });
	return cookie;
}

bool identity_note(struct socket *socket, int fd)
{
	const struct sock_txtime ours = { .clockid = CLOCK_MONOTONIC };
	struct sock_txtime present = { 0 };

	sys(SYS_getsockopt, fd, SOL_SOCKET, SO_TXTIME, &present, &(socklen_t){ sizeof(present) });
	socket->is_guarded = present.clockid || present.flags ||
			     !sys(SYS_setsockopt, fd, SOL_SOCKET, SO_TXTIME, &ours, sizeof(ours));
	socket->cookie = socket_cookie(fd);
	return socket->cookie;
}

bool identity_may_race(void)
{
	return !&__libc_single_threaded || !__libc_single_threaded;
}

size_t identity_control(int fd, const void **control)
{
	const struct socket *socket = socket_find(fd);

	*control = &guard;
	return socket && socket->is_guarded ? sizeof(guard) : 0;
}
