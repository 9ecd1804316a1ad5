// SPDX-License-Identifier: MIT
/* Questions to sock_diag, which tells anybody about any socket of their network. */
#include <linux/sock_diag.h>

#include "transport.h"

#ifndef SO_NETNS_COOKIE
#define SO_NETNS_COOKIE 71
#endif

static uint64_t network_of(long fd)
{
	uint64_t cookie = 0;

	sys(SYS_getsockopt, fd, SOL_SOCKET, SO_NETNS_COOKIE, &cookie,
	    &(socklen_t){ sizeof(cookie) });
	return cookie;
}

const char *diag_ask(int fd, const void *query, size_t size, struct diag_reply *reply)
{
	struct nlmsghdr header = { NLMSG_LENGTH(size), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0 };
	const struct iovec parts[] = { { &header, sizeof(header) }, { (void *)query, size } };
	const long diag = sys(SYS_socket, AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
	const uint64_t network = network_of(fd);

	*reply = (struct diag_reply){ .header.nlmsg_type = NLMSG_ERROR };
	if (diag < 0)
		return "it may not ask sock_diag about the other end";
	/* In another network namespace, the same addresses are anybody's. */
	if (network && network == network_of(diag))
		sys(SYS_writev, diag, parts, 2);
	reply->header.nlmsg_len =
		sys(SYS_recvfrom, diag, reply, sizeof(*reply), MSG_DONTWAIT, NULL, NULL);
	sys(SYS_close, diag);
	return reply->header.nlmsg_type == SOCK_DIAG_BY_FAMILY ? NULL : NOT_SHOWN;
}

const void *diag_attribute(const struct diag_reply *reply, size_t skipped, int type)
{
	const struct rtattr *item = (const void *)((const char *)reply + NLMSG_SPACE(skipped));
	long size = (long)reply->header.nlmsg_len - (long)NLMSG_SPACE(skipped);

	for (; RTA_OK(item, size); item = RTA_NEXT(item, size))
		if (item->rta_type == type)
			return RTA_DATA(item);
	return NULL;
}
