// SPDX-License-Identifier: MIT
/*
 * How the two ends of a connection find each other, and nobody else.
 *
 * Each binds a datagram socket to an abstract name, made from its connection's cookie. Anybody
 * could take such a name. So an end that has it says so with flags on its end of the connection,
 * which only a holder can set, and which anybody can read through sock_diag:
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
#include <linux/magic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/statfs.h>
#include <sys/un.h>

#include "internal.h"

#define MEETING_PLACE "\0bysyscall-local-1"
/* Longer than the peer's time between looks. */
#define LONGEST_MEETING (3 * SECOND)

#define NO_PEER "the other end does not have the mode, or is not using it"
#define NO_ROOM "it has no descriptor or memory to spare"

static void set_flag(int fd, enum flag flag, bool is_on)
{
	transport_of(fd)->set_flag(fd, flag, is_on);
}

static const char *ask_about_peer(int fd, struct peer *peer)
{
	return transport_of(fd)->ask_about_peer(fd, peer)
		       ?: (peer->flags & FLAG_WILLING ? NULL : NO_PEER);
}

/* A peer that we cannot check is not kept waiting. */
const char *meeting_find_peer(int fd)
{
	struct peer peer;
	const char *why = transport_of(fd)->ask_about_peer(fd, &peer);

	set_flag(fd, FLAG_WILLING, !why);
	return why ?: (peer.flags & FLAG_WILLING ? NULL : NO_PEER);
}

void meeting_withdraw(int fd)
{
	set_flag(fd, FLAG_WILLING, false);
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
	set_flag(link->fd, FLAG_BOUND, true);
	return NULL;
}

/* The flag goes before the name does. */
void meeting_end(struct link *link)
{
	if (!link->meeting.place)
		return;
	if (socket_cookie(link->fd) == link->cookie) {
		set_flag(link->fd, FLAG_BOUND, false);
		if (link_is_joined(link))
			set_flag(link->fd, FLAG_BEAT, false);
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
	if (!(peer.flags & FLAG_BOUND))
		return meeting->stage == MEETING_CONNECTED ? NO_PEER : NULL;
	if (meeting->stage == MEETING_BOUND) {
		if (sys(SYS_connect, meeting->place, &name, place_of(peer.cookie, &name)) ||
		    ask_about_peer(link->fd, &peer))
			return NO_PEER;
		option_set(meeting->place, SOL_SOCKET, SO_DETACH_FILTER, 0);
		meeting->peers_beat = peer.flags & FLAG_BEAT;
		meeting->stage = MEETING_CONNECTED;
	} else if (meeting->stage == MEETING_CONNECTED &&
		   (peer.flags & FLAG_BEAT) != meeting->peers_beat) {
		why = send_offer(link);
		meeting->stage = MEETING_OFFERED;
	}
	/* One end copies the beat and the other inverts it, so neither can miss a change. */
	set_flag(link->fd, FLAG_BEAT, !!(peer.flags & FLAG_BEAT) ^ (link->cookie < peer.cookie));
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
