// SPDX-License-Identifier: MIT
/* Output that libc makes by its own syscalls does not overtake what is queued. */
#include <linux/sockios.h>
#include <sys/eventfd.h>

#include "at_work.h"

#define WAYS 7

static FILE *buffered, *unbuffered;
static int counter;

static void open_outputs(void)
{
	int ends[2];

	CHECK_OK(pipe(ends));
	CHECK_OK(dup2(ends[1], STDOUT_FILENO));
	buffered = fdopen(ends[1], "w");
	unbuffered = fdopen(dup(ends[1]), "w");
	CHECK(!setvbuf(unbuffered, NULL, _IONBF, 0) && !setvbuf(stdout, NULL, _IOLBF, 0));
	counter = eventfd(0, 0);
}

static bool tell_the_world(int way)
{
	switch (way) {
	case 0:
		return !eventfd_write(counter, 1);
	case 1:
		return !fflush(buffered);
	case 2:
		return !fflush(NULL);
	case 3:
		return fprintf(unbuffered, "%d\n", way) > 0;
	case 4:
		return fwrite("done", 4, 1, unbuffered) == 1;
	case 5:
		return putc_unlocked('x', unbuffered) == 'x';
	default:
		return puts("done") >= 0;
	}
}

/* Each way is tried several times, since the library's thread may flush by chance. */
static void try_every_way(const struct queuing_mode *mode, bool (*kernel_has_output)(void))
{
	open_outputs();
	mode->open();
	for (int round = 0; round < 3 * WAYS; round++) {
		CHECK_OK(fputs("done", buffered));
		CHECK(mode->gets_queued(TURNS));
		CHECK(tell_the_world(round % WAYS));
		CHECK_EQ(kernel_has_output() ? -1 : round % WAYS, -1);
		mode->expect_output();
	}
}

/* On its way, or else there. */
static bool has_left(int from, int to)
{
	int outgoing = 0;

	CHECK_OK(sys(SYS_ioctl, from, SIOCOUTQ, &outgoing));
	return outgoing || becomes_readable(to, 0);
}

static bool kernel_has_answers(void)
{
	return has_left(fds[CONNECTIONS - 1], peers[CONNECTIONS - 1]);
}

static bool kernel_has_replies(void)
{
	return has_left(udp.server, udp.clients[1]);
}

TEST(stdio_and_eventfd_write_do_not_overtake_queued_writes, IO("batch"))
{
	try_every_way(BATCH_MODE, kernel_has_answers);
}

TEST(stdio_and_eventfd_write_do_not_overtake_queued_datagrams, IO("udp"))
{
	try_every_way(UDP_MODE, kernel_has_replies);
}
