/* SPDX-License-Identifier: MIT */
/* A server with enough ready connections to be batched. The test plays its peers too. */
#ifndef BYSYSCALL_TEST_BUSY_H
#define BYSYSCALL_TEST_BUSY_H

#include "loop.h"

#define CONNECTIONS 8
#define TURNS 20000

static int fds[CONNECTIONS], peers[CONNECTIONS];
static struct waiter waiter;

static inline void connect_all(void)
{
	for (int i = 0; i < CONNECTIONS; i++) {
		fds[i] = connect_pair(&peers[i], 0);
		waiter_want(&waiter, i, fds[i], POLLIN);
	}
}

static inline void expect_at_peer(int index, const char *text)
{
	char got[16] = "";

	CHECK_EQ(sys(SYS_recvfrom, peers[index], got, strlen(text) ?: 1, MSG_WAITALL),
		 strlen(text));
	CHECK_EQ(strcmp(got, text), 0);
}

/* Reads "q" and answers "a" on each. Returns how many syscalls that took. */
static inline unsigned int serve_a_turn(void)
{
	struct spy_cell *cell;
	char byte;

	for (int i = 0; i < CONNECTIONS; i++)
		CHECK(sys(SYS_write, peers[i], "q", 1) == 1 &&
		      becomes_readable(fds[i], STALL_MILLISECONDS));
	waiter_wait(&waiter);
	cell = spy_begin();
	for (int i = 0; i < CONNECTIONS; i++)
		CHECK(read(fds[i], &byte, 1) == 1 && byte == 'q' && write(fds[i], "a", 1) == 1);
	return spy_end(cell);
}

static inline void expect_answers(void)
{
	for (int i = 0; i < CONNECTIONS; i++)
		expect_at_peer(i, "a");
}

/* If it returns true, every socket has a read and a write that the kernel has not seen. */
static inline bool gets_queued(int turns)
{
	while (turns--) {
		if (!serve_a_turn())
			return true;
		poll(NULL, 0, 0);
		expect_answers();
	}
	return false;
}

static inline void start_queued(void)
{
	connect_all();
	CHECK(gets_queued(TURNS));
}

#endif
