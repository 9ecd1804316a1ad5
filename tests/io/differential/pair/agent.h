/* SPDX-License-Identifier: MIT */
/* What an agent's steps share. The names in comments are the differences that modes.md allows. */
#ifndef BYSYSCALL_TEST_AGENT_H
#define BYSYSCALL_TEST_AGENT_H

#include <errno.h>
#include <signal.h>

#include "pair.h"

#define OURS 0
#define TWIN 1
#define LAST_DESCRIPTOR 100

/* Makes the call through libc on our socket, and inline on its twin. */
#define CALL(name, number, ...) \
	(which == OURS ? result_of(name(__VA_ARGS__)) : sys(SYS_##number, __VA_ARGS__))

extern int side, sockets[CONNECTIONS][2], sets[2], file, conduit[2];
extern uint32_t registered[CONNECTIONS];
extern volatile sig_atomic_t broken_pipes;
extern char *bytes; /* a forked child shares them */

extern struct step step;
extern struct half *own, *peer;

#define STEP_DECLARATION(name, weight) void step_##name(void);
FOR_EACH_STEP(STEP_DECLARATION)

static inline long result_of(long result)
{
	return result < 0 ? -errno : result;
}

static inline int fd_of(int which)
{
	return sockets[step.connection][which];
}

static inline bool is_unix(void)
{
	return board->addresses[OURS].sin6_family == AF_UNIX;
}

/* in-flight: the errors that follow a kill may come later, or be others. */
static inline bool peer_was_killed(void)
{
	return board->is_killed[!side];
}

static inline bool is_end(long result)
{
	return !result || result == -ECONNRESET || result == -EPIPE || result == -ENOTCONN;
}

/* agent.c */
__attribute__((format(printf, 2, 3))) _Noreturn void fail(enum verdict verdict, const char *format,
							  ...);
void expect_same(const char *what, long ours, long twins);

/* transfers.c */
void fill(int which, size_t size);
void check_bytes(int which, long size);
long receive_usually(int which, int fd, size_t size);
long receive_oddly(int which, int fd, size_t size);
long read_in_child(int fd, size_t size);

/* readiness.c */
void collect_events(int which, int timeout, uint32_t found[CONNECTIONS]);

#endif
