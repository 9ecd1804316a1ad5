// SPDX-License-Identifier: MIT
/* Headers wait for their bodies, corks are dropped, and nothing is left waiting. */
#include <linux/sockios.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

#include "busy.h"

/* The body is one byte of @file, though @asked are asked for. */
static bool holds_a_header(int file, size_t asked)
{
	bool is_held;

	CHECK_EQ(sys(SYS_write, peers[0], "q", 1), 1);
	waiter_wait(&waiter);
	CHECK(read(fds[0], &(char){ 0 }, 1) == 1 && write(fds[0], "h", 1) == 1);
	is_held = !becomes_readable(peers[0], 0);
	if (file >= 0)
		CHECK_EQ(sendfile(fds[0], file, &(off_t){ 0 }, asked), 1);
	else
		poll(NULL, 0, 0);
	/* Well within the 200 ms after which the kernel itself would send it. */
	CHECK(becomes_readable(peers[0], 150));
	expect_at_peer(0, file >= 0 ? "hb" : "h");
	return is_held;
}

TEST(a_header_waits_for_its_body_and_a_wrong_guess_is_pushed, IO("coalesce"))
{
	int file = memfd_create("body", 0), turns = 0;

	CHECK_EQ(write(file, "b", 1), 1);
	connect_all();
	while (!holds_a_header(file, 1) || !holds_a_header(-1, 0))
		CHECK(++turns < TURNS);
}

/* Returns the file that the bodies come from. */
static int start_holding_headers(void)
{
	int file = memfd_create("body", 0), turns = 0;

	CHECK_EQ(write(file, "b", 1), 1);
	connect_all();
	while (!holds_a_header(file, 1))
		CHECK(++turns < TURNS);
	return file;
}

TEST(headers_of_long_bodies_do_not_wait, IO("coalesce"))
{
	int file = start_holding_headers();

	/* The first two may, since it has been right for so long. */
	for (int turn = 0; turn < 20; turn++)
		CHECK(!holds_a_header(file, 1 << 20) || turn < 2);
}

static void set_option(int name, int value)
{
	CHECK_OK(setsockopt(fds[0], IPPROTO_TCP, name, &value, sizeof(value)));
}

/* Each of @parts is written, or for a 'b' sent from @file. Returns the cork calls really made. */
static unsigned int respond_under_cork(int file, const char *parts)
{
	struct spy_cell *cell;
	int unsent = -1;

	CHECK_EQ(sys(SYS_write, peers[0], "q", 1), 1);
	waiter_wait(&waiter);
	CHECK_EQ(read(fds[0], &(char){ 0 }, 1), 1);
	cell = spy_begin();
	set_option(TCP_CORK, 1);
	for (const char *part = parts; *part; part++)
		CHECK_EQ(*part == 'b' ? sendfile(fds[0], file, &(off_t){ 0 }, 1)
				      : write(fds[0], part, 1),
			 1);
	set_option(TCP_CORK, 0);
	spy_end(cell);
	CHECK(!sys(SYS_ioctl, fds[0], SIOCOUTQNSD, &unsent) && !unsent);
	expect_at_peer(0, parts);
	return spy_count(cell, SYS_setsockopt);
}

TEST(taking_the_cork_out_sends_everything_in_spite_of_nagle, IO("coalesce"))
{
	static const char *const responses[] = { "h", "hb", "hh", "hbt", "bb", "hbtb" };
	int file = memfd_create("body", 0);

	CHECK_EQ(write(file, "b", 1), 1);
	connect_all();
	set_option(TCP_NODELAY, 0);
	for (int turn = 0; turn < 120; turn++)
		respond_under_cork(file, responses[turn % ARRAY_SIZE(responses)]);
	CHECK_EQ(respond_under_cork(file, "hb"), 0);
}

TEST(a_cork_that_keeps_needing_a_push_is_given_back_to_the_kernel, IO("coalesce"))
{
	int file = memfd_create("body", 0), turns = 0;

	CHECK_EQ(write(file, "b", 1), 1);
	connect_all();
	while (respond_under_cork(file, "hb"))
		CHECK(++turns < TURNS);
	for (int turn = 0; turn < 200; turn++)
		CHECK(respond_under_cork(file, "h") == 2 || turn < 3);
}

TEST(an_empty_writev_leaves_the_error_for_the_next_write, IO("coalesce"))
{
	start_holding_headers();
	sys(SYS_setsockopt, peers[0], SOL_SOCKET, SO_LINGER, (&(struct linger){ 1, 0 }),
	    sizeof(struct linger));
	CHECK(!sys(SYS_close, peers[0]) && becomes_readable(fds[0], STALL_MILLISECONDS));
	CHECK_EQ(writev(fds[0], &(struct iovec){ "", 0 }, 1), 0);
	CHECK(write(fds[0], "h", 1) == -1 && errno == ECONNRESET);
}

static void close_first(void)
{
	close(fds[0]);
}

TEST(another_threads_close_sends_a_held_header_before_its_reset, IO("coalesce"))
{
	start_holding_headers();
	CHECK(sys(SYS_write, peers[0], "q", 1) == 1 &&
	      becomes_readable(fds[0], STALL_MILLISECONDS));
	CHECK_EQ(write(fds[0], "h", 1), 1);
	start_thread(close_first);
	expect_at_peer(0, "h");
}

TEST(a_socket_that_gains_nothing_is_left_alone_for_a_while, IO("coalesce"))
{
	int file = start_holding_headers(), turns = 0;

	if (getenv("CHECKED"))
		skip("that build rests no socket");
	for (int turn = 0; turn < 40; turn++)
		holds_a_header(file, 1 << 20);
	while (!holds_a_header(file, 1))
		CHECK(++turns < TURNS);
	CHECK_THAT(turns, >, 1000);
}
