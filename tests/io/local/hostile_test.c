// SPDX-License-Identifier: MIT
/* A peer that scribbles, and a third process that wants to be the peer. */
#include <stddef.h>

#include "linked.h"

#define MEETING_PLACE "\0bysyscall-local-1"
#define BOUND_OPTION 26

static uint32_t *lanes[2];

static void find_lanes(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512];

	for (int count = 0; count < 2 && fgets(line, sizeof(line), maps);)
		if (strstr(line, "bysyscall-lane"))
			lanes[count++] = (uint32_t *)strtoul(line, NULL, 16);
	fclose(maps);
}

/* Keeps the lanes when our own library unmaps them. */
static bool seize_lanes(void)
{
	find_lanes();
	for (int i = 0; i < 2 && lanes[1]; i++)
		if ((lanes[i] = mremap(lanes[i], 0, 4096, MREMAP_MAYMOVE)) == MAP_FAILED)
			return false;
	return lanes[1];
}

/* Small values and small changes are the ones that pass for real. */
static void scribble(int fd)
{
	const bool has_lanes = seize_lanes();

	/* If the bells could be made to block, this would do it. */
	for (int bell = 300; bell < 2048; bell++)
		if (!sys(SYS_fcntl, bell, F_SETFL, 0))
			sys(SYS_preadv2, bell, (&(struct iovec){ &(uint64_t){ 0 }, 8 }), 1, -1L, 0,
			    RWF_NOWAIT);
	say(fd, "go");
	for (const long start = milliseconds_now(); has_lanes && milliseconds_now() - start < 30;) {
		uint32_t *word = lanes[random() % 2] + (random() % 2 ? 0 : 16) + random() % 4;

		if (word != lanes[0] + 2 && word != lanes[1] + 2)
			*word = random() % 3 == 0 ? random()
				: random() % 2	  ? random() % 3
						  : *word + random() % 99 - 49;
		if (random() % 64 == 0)
			usleep(1);
	}
	sys(SYS_exit_group, 0);
}

TEST_BOTH(a_peer_that_scribbles_cannot_crash_hang_or_overrun_us)
{
	const long page = getpagesize();
	char *edge =
		mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK_OK(mprotect(edge += page, page, PROT_NONE));
	for (int round = 0; round < 30; round++) {
		struct waiter own = { .style = round % STYLES };
		pid_t child;
		int fd;
		long got = 1;

		srandom(test_seed() + round);
		fd = serve_in_child(&child, scribble);
		ask_until_linked(fd);
		say(fd, "x");
		CHECK_OK(fcntl(fd, F_SETFL, O_NONBLOCK));
		while (got > 0 || (got && errno == EAGAIN)) {
			const long size = random() % 500 + 1;
			int unread = -1;

			send(fd, edge - size, size, MSG_NOSIGNAL);
			CHECK(!ioctl(fd, FIONREAD, &unread) && unread >= 0 && unread < 1 << 20);
			waiter_want(&own, 0, fd, POLLIN | POLLOUT);
			if (own.style != EDGE)
				waiter_wait(&own);
			got = read(fd, edge - size, size);
			CHECK_THAT(got, <=, size);
		}
		close(fd);
		finish(child);
	}
}

static struct event was_polled, has_reneged;

static void promise_and_renege(int fd)
{
	seize_lanes();
	say(fd, "promise");
	event_wait(&was_polled);
	/* Each lane's head goes back to its tail. */
	for (int i = 0; i < 2 && lanes[1]; i++)
		lanes[i][0] = lanes[i][16];
	event_post(&has_reneged);
	sys(SYS_kill, getpid(), SIGSTOP);
}

TEST(a_peer_cannot_make_a_read_hang_after_poll_has_said_that_it_would_not, LOCAL)
{
	pid_t child;
	char got[16];
	int fd;

	event_init(&was_polled);
	event_init(&has_reneged);
	fd = serve_in_child(&child, promise_and_renege);
	ask_until_linked(fd);
	say(fd, "x");
	CHECK_EQ(poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, -1), 1);
	event_post(&was_polled);
	event_wait(&has_reneged);
	/* On a slow machine the bytes have been taken back first. */
	CHECK(read(fd, got, sizeof(got)) == 7 || errno == EAGAIN);
}

static uint64_t cookie_of(int fd)
{
	uint64_t cookie;

	CHECK_OK(sys(SYS_getsockopt, fd, SOL_SOCKET, SO_COOKIE, &cookie,
		     &(socklen_t){ sizeof(cookie) }));
	return cookie;
}

static socklen_t place_of(int fd, struct sockaddr_un *name)
{
	const uint64_t cookie = cookie_of(fd);

	*name = (struct sockaddr_un){ AF_UNIX, MEETING_PLACE };
	memcpy(name->sun_path + sizeof(MEETING_PLACE), &cookie, sizeof(cookie));
	return offsetof(struct sockaddr_un, sun_path) + sizeof(MEETING_PLACE) + sizeof(cookie);
}

static int squat(int fd)
{
	const int place = (int)sys(SYS_socket, AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
	struct sockaddr_un name;
	const socklen_t size = place_of(fd, &name);

	CHECK_OK(sys(SYS_bind, place, &name, size));
	return place;
}

/* Returns whether there is a socket at the other's meeting place. */
static bool offer_file(int place, int other, int file)
{
	struct {
		size_t size;
		int level, type;
		int lane, bell;
	} offer = { sizeof(offer), SOL_SOCKET, SCM_RIGHTS, file, file };
	struct sockaddr_un name;
	const struct msghdr message = { &name, place_of(other, &name), .msg_control = &offer,
					sizeof(offer) };

	return sys(SYS_sendmsg, place, &message, 0) != -ECONNREFUSED;
}

static bool send_offer(int place, int other)
{
	return offer_file(place, other, place);
}

static void set_flag(int fd, int name, int value)
{
	CHECK_OK(sys(SYS_setsockopt, fd, SOL_IP, name, &value, sizeof(value)));
}

/* Takes the place of a socket that has no library, and sets its flags as one would. */
static int pose_as_library(int fd)
{
	const int place = squat(fd);

	set_flag(fd, IP_MULTICAST_ALL, false);
	set_flag(fd, BOUND_OPTION, true);
	return place;
}

static void tell(int fd, int peer)
{
	say(fd, "q");
	CHECK_EQ(sys(SYS_read, peer, &(char){ 0 }, 1), 1);
}

TEST_BOTH(a_squatter_is_sent_nothing_and_the_connection_goes_on)
{
	const struct pair pair = open_pair();
	const int place = squat(pair.far);

	for (int i = 0; i < 3000; i++) {
		CHECK(!exchange(pair));
		send_offer(place, pair.near);
	}
	CHECK_EQ(sys(SYS_recvfrom, place, NULL, 0, 0, NULL, NULL), -EAGAIN);
	CHECK_EQ(lanes_mapped(), 0);
	sys(SYS_close, place);
	heat(pair);
}

/* As a holder leaves them that was killed in a meeting, while another lives on. */
TEST(flags_without_a_living_holder_do_not_let_a_squatter_in, LOCAL)
{
	int peer, place, offers = 0;
	const int fd = connect_pair(&peer, 0);

	place = pose_as_library(peer);
	for (const long start = milliseconds_now(); offers < 1000 && has_time_left(start);) {
		tell(fd, peer);
		offers += send_offer(place, fd);
	}
	CHECK_EQ(sys(SYS_recvfrom, place, NULL, 0, 0, NULL, NULL), -EAGAIN);
	CHECK_EQ(lanes_mapped(), 0);
}

TEST_BOTH(a_stranger_cannot_spoil_a_meeting)
{
	const struct pair pair = open_pair();
	const int stranger = (int)sys(SYS_socket, AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
	int offers = 0;

	for (const long start = milliseconds_now(); !exchange(pair) && has_time_left(start);)
		offers += send_offer(stranger, pair.near) + send_offer(stranger, pair.far);
	CHECK_THAT(offers, >, 0);
}

TEST(a_peer_cannot_make_us_drop_a_lock_by_offering_its_file, LOCAL)
{
	struct flock lock = { .l_type = F_WRLCK };
	const int file = open(SCRATCH "/locked", O_CREAT | O_RDWR, 0600);
	int peer;
	const int fd = connect_pair(&peer, 0), place = pose_as_library(peer);
	const long start = milliseconds_now();

	CHECK_OK(fcntl(file, F_SETLK, &lock));
	while (sys(SYS_recvfrom, place, NULL, 0, 0, NULL, NULL) && has_time_left(start)) {
		set_flag(peer, IP_BIND_ADDRESS_NO_PORT, (int)random() % 2);
		tell(fd, peer);
	}
	while (offer_file(place, fd, file) && has_time_left(start))
		tell(fd, peer);
	CHECK_OK(fcntl(file, F_OFD_GETLK, &lock));
	CHECK_EQ(lock.l_type, F_WRLCK);
}

static int connect_from(const struct sockaddr_in *own, const struct sockaddr_in *other)
{
	const int fd = (int)sys(SYS_socket, AF_INET, SOCK_STREAM, 0);

	CHECK_OK(sys(SYS_bind, fd, own, sizeof(*own)));
	CHECK_OK(sys(SYS_connect, fd, other, sizeof(*other)));
	return fd;
}

TEST(the_same_addresses_in_another_network_are_not_the_peer, LOCAL)
{
	struct sockaddr_in own, other;
	int peer, listener, place;
	const int fd = connect_pair(&peer, 0);

	CHECK_OK(getsockname(fd, &own, &(socklen_t){ sizeof(own) }));
	CHECK_OK(getpeername(fd, &other, &(socklen_t){ sizeof(other) }));
	enter_private_network();
	listener = (int)sys(SYS_socket, AF_INET, SOCK_STREAM, 0);
	CHECK(!sys(SYS_bind, listener, &own, sizeof(own)) && !sys(SYS_listen, listener, 1));
	place = pose_as_library(connect_from(&other, &own));
	for (int i = 0; i < 3000; i++) {
		tell(fd, peer);
		CHECK(!send_offer(place, fd));
	}
}
