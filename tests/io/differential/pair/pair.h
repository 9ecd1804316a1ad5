/* SPDX-License-Identifier: MIT */
/*
 * The differential test of two processes that both have the modes. Each connection has a twin,
 * which is reached only by inline syscalls. An agent does each step to both, and compares.
 */
#ifndef BYSYSCALL_TEST_PAIR_H
#define BYSYSCALL_TEST_PAIR_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#include "sys.h"

#define CONNECTIONS 3
#define MOST_UNREAD 50000 /* which both twins take at once */
#define PATIENCE_MILLISECONDS 20000

enum verdict {
	SAME,
	WRONG,	   /* no timing can bring this about */
	DIFFERENT, /* it could be the kernel's timing */
};

/* A row gives a step, and how often it is chosen. */
/* clang-format off */
#define FOR_EACH_STEP(X) \
	X(chat, 12) X(send, 300) X(receive, 260) X(count, 60) X(poll, 60) X(select, 40) \
	X(register, 50) X(epoll, 120) X(configure, 20) X(nap, 4) X(send_oddly, 4) \
	X(receive_oddly, 6) X(nest, 1) X(disturb, 3) X(flood, 2) X(shutdown, 2) X(close, 2) \
	X(exit, 1) X(kill, 3) X(storm, 2)
/* clang-format on */

#define STEP_ENUMERATOR(name, weight) STEP_##name,
enum step_kind {
	FOR_EACH_STEP(STEP_ENUMERATOR)
};

struct step {
	enum step_kind kind;
	int side, connection; /* in a step for both, this side begins */
	unsigned int size, variant;
};

/* One side's half of a connection. The counts are of bytes, for it and for its twin. */
struct half {
	uint64_t sent[2], received[2];
	bool is_shut, is_closed;
};

/* In shared memory. */
struct board {
	struct sockaddr_in6 addresses[2]; /* or abstract Unix names of this size */
	struct step step;
	struct half halves[2][CONNECTIONS];
	int pids[2];
	bool is_killed[2], is_flooded;
	unsigned long reads_from_memory;
	enum verdict verdict;
	char complaint[200];
};

extern struct board *board;

/* Does a step for each byte from @orders, and then writes one to @replies. */
_Noreturn void run_agent(int side, const int listeners[2], bool forks, int orders, int replies);

#endif
