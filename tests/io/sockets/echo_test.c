// SPDX-License-Identifier: MIT
/*
 * A seeded echo server against hostile peers. Each peer must get back exactly what it sent, which
 * is what plain syscalls would give it.
 */
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <time.h>

#include "loop.h"

#define CONNECTIONS 16
#define STREAM_BYTES 150000
#define ROOM 40000

struct connection {
	int fd, peer;
	long sent, echoed;    /* by the peer, and back to it */
	long taken, answered; /* by the server */
	bool has_ended, is_closed;
};

struct rig {
	struct connection connections[CONNECTIONS];
	unsigned int seed;
	struct waiter waiter;
};

/* Every stream is this, so the server can send from a file as well. */
static char text[STREAM_BYTES];
static int text_file;

static __thread unsigned int cork_calls;

static void set_cork(int fd, int is_on)
{
	cork_calls++;
	setsockopt(fd, IPPROTO_TCP, TCP_CORK, &is_on, sizeof(is_on));
}

static long pick(struct rig *rig, long choices)
{
	return rand_r(&rig->seed) % choices;
}

static long some_of(struct rig *rig, long available)
{
	long size = 1 + pick(rig, pick(rig, 20) ? 400 : 30000);

	return size < available ? size : available;
}

/* The first vanishes half-way, and the second hardly reads until it has sent everything. */
static void act_as_peer(struct rig *rig, struct connection *link, bool must_read)
{
	long index = link - rig->connections, done;
	char bytes[ROOM];

	if (link->peer < 0)
		return;
	done = sys(SYS_sendto, link->peer, text + link->sent,
		   some_of(rig, STREAM_BYTES - link->sent), MSG_DONTWAIT | MSG_NOSIGNAL);
	if (done > 0 && (link->sent += done) == STREAM_BYTES)
		sys(SYS_shutdown, link->peer, SHUT_WR);
	if (!must_read && pick(rig, index == 1 ? 100 : 2))
		return;
	done = sys(SYS_recvfrom, link->peer, bytes, sizeof(bytes), MSG_DONTWAIT);
	CHECK(done >= 0 || done == -EAGAIN);
	if (done > 0) {
		CHECK(link->echoed + done <= link->sent &&
		      !memcmp(bytes, text + link->echoed, done));
		link->echoed += done;
	}
	if (!done)
		CHECK_EQ(link->echoed, STREAM_BYTES);
	if (!done || (!index && link->echoed > STREAM_BYTES / 2)) {
		sys(SYS_setsockopt, link->peer, SOL_SOCKET, SO_LINGER, (&(struct linger){ 1, 0 }),
		    sizeof(struct linger));
		sys(SYS_close, link->peer);
		link->peer = -1;
	}
}

static long receive_somehow(struct rig *rig, struct connection *link, char *bytes, long size)
{
	struct iovec parts[] = { { bytes, size / 2 }, { bytes + size / 2, size - size / 2 } };

	switch (pick(rig, 30)) {
	case 0:
		if (recv(link->fd, bytes, 1, MSG_PEEK) == 1)
			CHECK_EQ(*bytes, text[link->taken]);
		return readv(link->fd, parts, 2);
	case 1:
		return recvmsg(link->fd, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 2 }, 0);
	default:
		return read(link->fd, bytes, size);
	}
}

static long send_somehow(struct rig *rig, struct connection *link, long size)
{
	char *bytes = text + link->answered;
	struct iovec parts[] = { { bytes, size / 2 }, { bytes + size / 2, size - size / 2 } };

	switch (pick(rig, 12)) {
	case 0:
	case 1:
		return sendfile(link->fd, text_file, &(off_t){ link->answered }, size);
	case 2:
		return writev(link->fd, parts, 2);
	case 3:
		set_cork(link->fd, (int)pick(rig, 2));
		return send(link->fd, bytes, size, MSG_NOSIGNAL);
	default:
		return write(link->fd, bytes, size);
	}
}

static bool has_failed(const struct rig *rig, const struct connection *link, long result)
{
	CHECK(result >= 0 || errno == EAGAIN ||
	      (link == rig->connections && (errno == ECONNRESET || errno == EPIPE)));
	return result < 0 && errno != EAGAIN;
}

/* Edge-triggered, it takes everything. Otherwise it often leaves some for the next turn. */
static void serve(struct rig *rig, struct connection *link)
{
	bool drains = rig->waiter.style == EDGE, failed = false;
	char bytes[ROOM];
	long done = 1;

	for (; done > 0 && !link->has_ended; done *= drains || !pick(rig, 4)) {
		done = receive_somehow(rig, link, bytes, pick(rig, 4) ? ROOM : some_of(rig, ROOM));
		failed |= has_failed(rig, link, done);
		CHECK(done <= 0 || (link->taken + done <= STREAM_BYTES &&
				    !memcmp(bytes, text + link->taken, done)));
		link->taken += done > 0 ? done : 0;
		link->has_ended = !done;
	}
	for (done = 1;
	     done > 0 && link->answered<link->taken; link->answered += done> 0 ? done : 0) {
		done = send_somehow(rig, link, some_of(rig, link->taken - link->answered));
		failed |= has_failed(rig, link, done);
	}
	set_cork(link->fd, 0);

	link->is_closed = failed || (link->has_ended && link->answered == link->taken);
	waiter_want(&rig->waiter, (int)(link - rig->connections), link->fd,
		    link->is_closed ? 0
				    : (link->has_ended ? 0 : POLLIN) |
					      (link->answered < link->taken ? POLLOUT : 0));
	if (link->is_closed)
		close(link->fd);
}

static void echo(enum style style)
{
	struct rig rig = { .seed = test_seed() + style, .waiter.style = style };
	int open_peers = CONNECTIONS, always_ready[2];

	for (int i = 0; i < CONNECTIONS; i++) {
		rig.connections[i].fd =
			connect_pair(&rig.connections[i].peer, i % 3 == 1 ? 4096 : 0);
		waiter_want(&rig.waiter, i, rig.connections[i].fd, POLLIN);
	}
	CHECK_OK(pipe(always_ready));
	for (time_t deadline = time(NULL) + 200; open_peers;) {
		CHECK(time(NULL) < deadline);
		open_peers = 0;
		for (struct connection *link = rig.connections;
		     link < rig.connections + CONNECTIONS; link++) {
			act_as_peer(&rig, link, link->sent == STREAM_BYTES);
			open_peers += link->peer >= 0;
		}
		/* The peers run in this thread, so the wait must not block. Changing it makes an
		 * edge. */
		waiter_want(&rig.waiter, CONNECTIONS, always_ready[1],
			    POLLOUT | (rig.waiter.fds[CONNECTIONS].events & POLLPRI ? 0 : POLLPRI));
		waiter_wait(&rig.waiter);
		for (int i = 0; i < CONNECTIONS; i++)
			if (rig.waiter.fds[i].revents && !rig.connections[i].is_closed)
				serve(&rig, &rig.connections[i]);
	}
}

static bool has_used_the_ring, has_dropped_corks;

static void echo_in_every_style(void)
{
	struct spy_cell *cell = spy_begin();

	for (enum style style = 0; style < STYLES; style++)
		echo(style);
	spy_end(cell);
	has_used_the_ring |= spy_count(cell, SYS_io_uring_enter) > 10;
	has_dropped_corks |= spy_count(cell, SYS_setsockopt) < cork_calls;
}

static void echo_in_two_threads(void)
{
	unsigned int seed = test_seed();
	pthread_t thread;

	for (size_t i = 0; i < sizeof(text); i++)
		text[i] = (char)rand_r(&seed);
	text_file = memfd_create("text", 0);
	CHECK_EQ(write(text_file, text, sizeof(text)), sizeof(text));
	signal(SIGPIPE, SIG_IGN);
	thread = start_thread(echo_in_every_style);
	echo_in_every_style();
	finish_thread(thread);
}

TEST(with_plain_syscalls, .start = STOPPED)
{
	echo_in_two_threads();
}

TEST(with_coalesce, IO("coalesce"))
{
	echo_in_two_threads();
	CHECK(!has_used_the_ring);
	CHECK(has_dropped_corks);
}

TEST(with_coalesce_and_batch, IO("coalesce,batch"))
{
	echo_in_two_threads();
	CHECK(has_used_the_ring);
}
