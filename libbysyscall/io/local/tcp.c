// SPDX-License-Identifier: MIT
/* Links for TCP. Its flags are options of IP's, and both ends count bytes as the kernel does. */
#include <linux/inet_diag.h>
#include <linux/tcp.h>
#include <string.h>

#include "io/tcp/tcp.h"
#include "transport.h"

#define UNWILLING_OPTION IP_MULTICAST_ALL
#define BOUND_OPTION 26 /* IP_RECVERR_RFC4884 */
#define BEAT_OPTION IP_BIND_ADDRESS_NO_PORT

/* TCP's states. libc's header has these, but an older tcp_info. */
#define ESTABLISHED 1
#define BEFORE_PEERS_FIN (1 << ESTABLISHED | 1 << 4 | 1 << 5)

static bool is_awkward(int fd)
{
	return has_awkward_option(fd, IPPROTO_TCP);
}

union address {
	struct sockaddr_in four;
	struct sockaddr_in6 six;
};

/* Returns the family. */
static int read_address(int fd, bool is_peer, __be32 address[4], __be16 *port)
{
	union address name = { .six.sin6_family = AF_UNSPEC };
	socklen_t size = sizeof(name);

	if (is_peer)
		sys(SYS_getpeername, fd, &name, &size);
	else
		sys(SYS_getsockname, fd, &name, &size);
	*port = name.four.sin_port;
	if (name.four.sin_family == AF_INET)
		address[0] = name.four.sin_addr.s_addr;
	else
		memcpy(address, &name.six.sin6_addr, sizeof(name.six.sin6_addr));
	return name.four.sin_family;
}

static bool is_on_this_host(const struct inet_diag_req_v2 *query)
{
	const struct in6_addr *six = (const void *)query->id.idiag_src;
	const uint8_t *four = query->sdiag_family == AF_INET ? six->s6_addr
			      : IN6_IS_ADDR_V4MAPPED(six)    ? six->s6_addr + 12
							     : NULL;

	return (four && *four == IN_LOOPBACKNET) ||
	       !memcmp(query->id.idiag_src, query->id.idiag_dst, sizeof(*six));
}

static const char *ask_about_peer(int fd, struct peer *peer)
{
	struct inet_diag_req_v2 query = { .sdiag_protocol = IPPROTO_TCP,
					  .id.idiag_cookie = { INET_DIAG_NOCOOKIE,
							       INET_DIAG_NOCOOKIE } };
	struct diag_reply reply;
	const struct inet_diag_msg *found = (const void *)reply.words;
	const struct inet_diag_sockopt *options;
	const char *why;

	read_address(fd, false, query.id.idiag_dst, &query.id.idiag_dport);
	query.sdiag_family = read_address(fd, true, query.id.idiag_src, &query.id.idiag_sport);
	if (!query.sdiag_family || !is_on_this_host(&query))
		return "the other end is not on this host";
	if ((why = diag_ask(fd, &query, sizeof(query), &reply)))
		return why;
	options = diag_attribute(&reply, sizeof(*found), INET_DIAG_SOCKOPT);
	if (!options || found->idiag_state != ESTABLISHED)
		return NOT_SHOWN;
	peer->cookie = diag_cookie(found->id.idiag_cookie);
	peer->flags = (options->mc_all ? 0 : FLAG_WILLING) |
		      (options->recverr_rfc4884 ? FLAG_BOUND : 0) |
		      (options->bind_address_no_port ? FLAG_BEAT : 0);
	return NULL;
}

static void set_flag(int fd, enum flag flag, bool is_on)
{
	if (flag == FLAG_WILLING)
		option_set(fd, SOL_IP, UNWILLING_OPTION, !is_on);
	else
		option_set(fd, SOL_IP, flag == FLAG_BOUND ? BOUND_OPTION : BEAT_OPTION, is_on);
}

static struct tcp_info counts_of(int fd)
{
	struct tcp_info info = { 0 };

	sys(SYS_getsockopt, fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) });
	return info;
}

uint64_t tcp_mean_packet_size(int fd)
{
	const struct tcp_info info = counts_of(fd);

	return (info.tcpi_bytes_sent + info.tcpi_bytes_received) /
	       (1ULL + info.tcpi_data_segs_out + info.tcpi_data_segs_in);
}

static uint64_t count_input(int fd, uint64_t last)
{
	(void)last;
	return counts_of(fd).tcpi_bytes_received;
}

/* The count includes a FIN. Whoever has read the bytes, it was not necessarily through us. */
static bool has_more_input(int fd, uint64_t count, bool was_sent)
{
	const struct tcp_info info = counts_of(fd);

	(void)was_sent;
	return info.tcpi_bytes_received - count > !(1 << info.tcpi_state & BEFORE_PEERS_FIN);
}

/*
 * The first count is short after a retransmission that found no memory. The second never is, but
 * it includes the SYN at the end that connected.
 */
static bool is_output_read(int fd, uint64_t count)
{
	const uint32_t unacknowledged = queued_output(fd);
	const struct tcp_info info = counts_of(fd);

	return info.tcpi_bytes_sent - info.tcpi_bytes_retrans + info.tcpi_notsent_bytes == count &&
	       info.tcpi_bytes_acked + unacknowledged <= count + 1;
}

static void send_whole(int fd, const char *bytes, size_t size, bool is_wanted)
{
	stream_send_whole(fd, bytes, size);
	/* A reader that was killed had no chance to reset the connection over these bytes. */
	if (is_wanted && option_get(fd, SOL_SOCKET, SO_ERROR) > 0)
		stream_fail(fd, -ECONNRESET);
}

/* The socket connects to itself. */
static void refill(int fd, const char *bytes, size_t size)
{
	struct sockaddr_in6 name = { .sin6_family = AF_UNSPEC };
	socklen_t name_size = sizeof(name);

	sys(SYS_getsockname, fd, &name, &name_size);
	connection_reset(fd);
	name.sin6_port = 0;
	sys(SYS_bind, fd, &name, name_size);
	sys(SYS_getsockname, fd, &name, &name_size);
	sys(SYS_connect, fd, &name, name_size);
	stream_send_whole(fd, bytes, size);
	sys(SYS_shutdown, fd, SHUT_WR);
}

const struct transport tcp_transport = { is_awkward,	 ask_about_peer, set_flag,   count_input,
					 has_more_input, is_output_read, send_whole, refill };
