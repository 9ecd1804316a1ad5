// SPDX-License-Identifier: MIT
/*
 * How the two ends of a connection find each other, and nobody else.
 *
 * Each binds a datagram socket to an abstract name, made from its TCP socket's cookie. Anybody
 * could take such a name. So an end that has it says so with flags on its TCP socket, which mean
 * nothing to TCP, which only a holder can set, and which anybody can read through sock_diag:
 *
 *   willing   it has the mode, and the connection is hot;
 *   bound     it has its name;
 *   beat      it changes this in answer to the other's, once it has connected to the other's name.
 *
 * A beat that changes after we have connected proves that the holder lives, and so that the name
 * was its own. It also shows that the holder now hears only us. Then each sends its offer.
 */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/inet_diag.h>
#include <linux/magic.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/statfs.h>
#include <sys/un.h>

#include "internal.h"

#define MEETING_PLACE "\0bysyscall-local-1"
/* Longer than the peer's time between looks. */
#define LONGEST_MEETING (3 * SECOND)

#define UNWILLING_OPTION IP_MULTICAST_ALL
#define BOUND_OPTION 26 /* IP_RECVERR_RFC4884 */
#define BEAT_OPTION IP_BIND_ADDRESS_NO_PORT

#ifndef SO_NETNS_COOKIE
#define SO_NETNS_COOKIE 71
#endif

#define NO_PEER "the other end does not have the mode, or is not using it"
#define NO_ROOM "it has no descriptor or memory to spare"

struct peer {
	uint64_t cookie;
	bool is_willing, is_bound, beat;
};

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

static void read_flags(struct peer *peer, const struct rtattr *item, long size)
{
	for (; RTA_OK(item, size); item = RTA_NEXT(item, size)) {
		const struct inet_diag_sockopt *flags = RTA_DATA(item);

		if (item->rta_type != INET_DIAG_SOCKOPT)
			continue;
		peer->is_willing = !flags->mc_all;
		peer->is_bound = peer->is_willing && flags->recverr_rfc4884;
		peer->beat = flags->bind_address_no_port;
	}
}

static uint64_t network_of(long fd)
{
	uint64_t cookie = 0;

	sys(SYS_getsockopt, fd, SOL_SOCKET, SO_NETNS_COOKIE, &cookie,
	    &(socklen_t){ sizeof(cookie) });
	return cookie;
}

static const char *ask_about_peer(int fd, struct peer *peer)
{
	struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 query;
	} request = { { sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0 },
		      { .sdiag_protocol = IPPROTO_TCP,
			.id.idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } } };
	struct {
		struct nlmsghdr header;
		struct inet_diag_msg found;
		struct rtattr items[48];
	} reply = { .header.nlmsg_type = NLMSG_ERROR };
	struct inet_diag_sockid *id = &request.query.id;
	long diag, size;

	*peer = (struct peer){ 0 };
	read_address(fd, false, id->idiag_dst, &id->idiag_dport);
	request.query.sdiag_family = read_address(fd, true, id->idiag_src, &id->idiag_sport);
	if (!request.query.sdiag_family || !is_on_this_host(&request.query))
		return "the other end is not on this host";
	diag = sys(SYS_socket, AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
	if (diag < 0)
		return "it may not ask sock_diag about the other end";
	/* In another network namespace, the same addresses are anybody's. */
	if (network_of(fd) && network_of(fd) == network_of(diag))
		sys(SYS_sendto, diag, &request, sizeof(request), 0, NULL, 0);
	size = sys(SYS_recvfrom, diag, &reply, sizeof(reply), MSG_DONTWAIT, NULL, NULL);
	sys(SYS_close, diag);
	if (reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY ||
	    reply.found.idiag_state != TCP_ESTABLISHED)
		return "sock_diag does not show the other end";
	peer->cookie =
		(uint64_t)reply.found.id.idiag_cookie[1] << 32 | reply.found.id.idiag_cookie[0];
	read_flags(peer, reply.items, size - (long)NLMSG_SPACE(sizeof(reply.found)));
	return peer->is_willing ? NULL : NO_PEER;
}

const char *meeting_find_peer(int fd)
{
	struct peer peer;

	option_set(fd, SOL_IP, UNWILLING_OPTION, false);
	return ask_about_peer(fd, &peer);
}

void meeting_withdraw(int fd)
{
	option_set(fd, SOL_IP, UNWILLING_OPTION, true);
}

static socklen_t place_of(uint64_t cookie, struct sockaddr_un *name)
{
	*name = (struct sockaddr_un){ AF_UNIX, MEETING_PLACE };
	memcpy(name->sun_path + sizeof(MEETING_PLACE), &cookie, sizeof(cookie));
	return offsetof(struct sockaddr_un, sun_path) + sizeof(MEETING_PLACE) + sizeof(cookie);
}

/* Until the socket is connected, anybody could send to it. */
static bool make_deaf(int place)
{
	struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
	const struct sock_fprog filter = { 1, &drop };

	return !sys(SYS_setsockopt, place, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter));
}

const char *meeting_begin(struct link *link)
{
	struct meeting *meeting = &link->meeting;
	struct sockaddr_un name;
	const socklen_t size = place_of(link->cookie, &name);

	meeting->start = read_clock(CLOCK_MONOTONIC);
	meeting->place = link_descriptor(sys(SYS_socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
	if (!meeting->place || !make_deaf(meeting->place))
		return NO_ROOM;
	if (sys(SYS_bind, meeting->place, &name, size))
		return "another process has taken its meeting place";
	option_set(link->fd, SOL_IP, BOUND_OPTION, true);
	return NULL;
}

/* The flag goes before the name does. */
void meeting_end(struct link *link)
{
	if (!link->meeting.place)
		return;
	if (socket_cookie(link->fd) == link->cookie) {
		option_set(link->fd, SOL_IP, BOUND_OPTION, false);
		if (link_is_joined(link))
			option_set(link->fd, SOL_IP, BEAT_OPTION, false);
	}
	sys(SYS_close, link->meeting.place);
	link->meeting.place = 0;
}

/* A control message. */
struct offer {
	size_t size;
	int level, type;
	int lane, bell;
};
_Static_assert(offsetof(struct offer, lane) == sizeof(struct cmsghdr), "a control message");

static const char *send_offer(struct link *link)
{
	struct offer offer = { sizeof(offer), SOL_SOCKET, SCM_RIGHTS, (int)lane_create(), 0 };
	const struct msghdr message = { .msg_control = &offer, .msg_controllen = sizeof(offer) };
	const char *why = NO_ROOM;

	if (offer.lane < 0)
		return why;
	link->out.lane = lane_map(offer.lane);
	offer.bell = link->bell = link_descriptor(
		sys(SYS_eventfd2, UINT32_MAX, EFD_SEMAPHORE | EFD_NONBLOCK | EFD_CLOEXEC));
	if (link->out.lane && link->bell)
		why = sys(SYS_sendmsg, link->meeting.place, &message, MSG_DONTWAIT | MSG_NOSIGNAL)
			      ? NO_PEER
			      : NULL;
	sys(SYS_close, offer.lane);
	return why;
}

/* To close a file would drop the program's locks on it, and to use one might block. */
static bool is_harmless(const struct offer *offer)
{
	const long seals = sys(SYS_fcntl, offer->lane, F_GET_SEALS);
	struct statfs system = { 0 };

	sys(SYS_fstatfs, offer->bell, &system);
	return seals >= 0 && (seals & F_SEAL_SHRINK) &&
	       (offer->bell < 0 || system.f_type == ANON_INODE_FS_MAGIC);
}

/* Returns NULL, too, if it has not come yet. */
static const char *take_offer(struct link *link)
{
	struct offer offer = { .lane = -1, .bell = -1 };
	struct msghdr message = { .msg_control = &offer, .msg_controllen = sizeof(offer) };

	if (sys(SYS_recvmsg, link->meeting.place, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) ==
	    -EAGAIN)
		return NULL;
	if (offer.level != SOL_SOCKET || offer.type != SCM_RIGHTS)
		return NO_ROOM;
	if (!is_harmless(&offer)) {
		modes_stand_aside(MODE_LOCAL,
				  "a peer has offered a file that is not safe to close");
		return NO_PEER;
	}
	link->in.lane = lane_map(offer.lane);
	link->peers_bell = link_descriptor(offer.bell);
	sys(SYS_close, offer.lane);
	if (!link->in.lane || !link->peers_bell || !link_join(link))
		return "the other end's memory could not be used";
	meeting_end(link);
	return NULL;
}

static const char *advance(struct link *link)
{
	struct meeting *meeting = &link->meeting;
	struct sockaddr_un name;
	struct peer peer;
	const char *why = meeting->stage == MEETING_OFFERED ? take_offer(link) : NULL;

	if (why || link_is_joined(link) || (why = ask_about_peer(link->fd, &peer)))
		return why;
	if (!peer.is_bound)
		return meeting->stage == MEETING_CONNECTED ? NO_PEER : NULL;
	if (meeting->stage == MEETING_BOUND) {
		if (sys(SYS_connect, meeting->place, &name, place_of(peer.cookie, &name)) ||
		    ask_about_peer(link->fd, &peer))
			return NO_PEER;
		option_set(meeting->place, SOL_SOCKET, SO_DETACH_FILTER, 0);
		meeting->peers_beat = peer.beat;
		meeting->stage = MEETING_CONNECTED;
	} else if (meeting->stage == MEETING_CONNECTED && peer.beat != meeting->peers_beat) {
		why = send_offer(link);
		meeting->stage = MEETING_OFFERED;
	}
	/* One end copies the beat and the other inverts it, so neither can miss a change. */
	option_set(link->fd, SOL_IP, BEAT_OPTION, peer.beat ^ (link->cookie < peer.cookie));
	return why;
}

/* Each step is made in one of the program's calls, and more rarely as the peer keeps us waiting. */
const char *meeting_step(struct link *link)
{
	struct meeting *meeting = &link->meeting;
	const enum meeting_stage stage = meeting->stage;
	const char *why;

	if (meeting->calls_to_skip) {
		meeting->calls_to_skip--;
		return NULL;
	}
	if (read_clock(CLOCK_MONOTONIC) - meeting->start > LONGEST_MEETING ||
	    !mode_is_on(MODE_LOCAL))
		return NO_PEER;
	why = advance(link);
	meeting->steps = meeting->stage == stage ? meeting->steps + 1 : 0;
	meeting->calls_to_skip = 2 * meeting->steps + 1;
	return why;
}
