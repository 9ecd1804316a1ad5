// SPDX-License-Identifier: MIT
/*
 * Usage: pair SECONDS [FIRST_SEED]
 *
 * Runs generated programs, at least one, under whatever modes it was started with. A difference
 * that could be the kernel's timing fails only if it recurs. It also fails if no byte went through
 * memory.
 */
#include <err.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "pair.h"

#define STEPS 400
#define STEPS_AFTER_AN_END 40
#define STEPS_SHOWN 100
#define RETRIES 10
#define REPEATS 2

#define STEP_ROW(name, weight) { #name, weight },
static const struct {
	const char *name;
	unsigned int weight;
} kinds[] = { FOR_EACH_STEP(STEP_ROW) };

struct board *board;

static struct agent {
	int orders, replies;
	bool is_gone;
} agents[2];

static unsigned long steps_done, kills;
static struct step history[CONNECTIONS + STEPS];
static int history_length;

static unsigned int below(unsigned int limit)
{
	return (unsigned int)random() % limit;
}

static struct step choose_step(void)
{
	static const unsigned int size_limits[] = { 2, 16, 16, 300, 300, 300, 5000, 40000 };
	struct step step = { 0, (int)below(2), (int)below(CONNECTIONS),
			     below(size_limits[below(8)]), below(1 << 20) };
	unsigned int total = 0;

	for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++) {
		total += kinds[i].weight;
		if (below(total) < kinds[i].weight)
			step.kind = i;
	}
	return step;
}

static void complain(const char *what)
{
	if (board->verdict)
		return;
	board->verdict = WRONG;
	snprintf(board->complaint, sizeof(board->complaint), "%s", what);
}

/* An agent's pipe ends when it does, which is after its sockets have. */
static void await(int side, bool expects_end)
{
	struct pollfd entry = { agents[side].replies, POLLIN, 0 };
	char byte;

	if (poll(&entry, 1, 2 * PATIENCE_MILLISECONDS) != 1)
		complain("an agent hung");
	else if (read(entry.fd, &byte, 1) != 1)
		agents[side].is_gone = true;
	if (agents[side].is_gone && !expects_end)
		complain("an agent died");
}

static void order(int side)
{
	if (write(agents[side].orders, "", 1) != 1)
		complain("an agent died");
}

static void reap(int side)
{
	while (!agents[side].is_gone && !board->verdict)
		await(side, true);
	if (!board->verdict)
		waitpid(board->pids[side], NULL, 0);
	for (int i = 0; i < CONNECTIONS; i++)
		board->halves[side][i].is_closed = true;
}

static void kill_agent(int side)
{
	board->is_killed[side] = true;
	kill(board->pids[side], SIGKILL);
	reap(side);
	kills++;
}

static bool is_whole(int connection)
{
	const struct half *a = &board->halves[0][connection], *b = &board->halves[1][connection];

	return !a->is_shut && !a->is_closed && !b->is_shut && !b->is_closed;
}

/* Returns false if the program cannot go on. */
static bool take_step(struct step step)
{
	const bool is_for_both =
		step.kind == STEP_chat || step.kind == STEP_flood || step.kind == STEP_storm;

	if (agents[step.side].is_gone || (is_for_both && !is_whole(step.connection)))
		return true;
	history[history_length++] = step;
	board->step = step;
	board->is_flooded = false;
	steps_done++;
	if (step.kind == STEP_kill) {
		kill_agent(step.side);
		return true;
	}
	order(step.side);
	if (is_for_both)
		order(!step.side);
	if (step.kind == STEP_storm) {
		const int victim = step.side ^ (step.variant % 4 == 0);

		usleep(below(20000));
		kill_agent(victim);
		await(!victim, false);
		return false;
	}
	if (step.kind == STEP_exit)
		reap(step.side);
	else
		await(step.side, false);
	if (is_for_both)
		await(!step.side, false);
	return true;
}

static int listen_on_unix(struct sockaddr_in6 *name)
{
	static unsigned int count;
	const int fd = (int)sys(SYS_socket, AF_UNIX, SOCK_STREAM, 0);

	*name = (struct sockaddr_in6){ AF_UNIX, 0, getpid(), .sin6_scope_id = count++ };
	if (sys(SYS_bind, fd, name, sizeof(*name)) || sys(SYS_listen, fd, CONNECTIONS))
		errx(2, "cannot listen");
	return fd;
}

/* An IPv6 listener also takes IPv4. */
static int listen_at(struct sockaddr_in6 *name, unsigned int family)
{
	const struct sockaddr_in four = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, { 0 } };
	struct sockaddr_in6 six = { AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT };
	int fd = family ? (int)sys(SYS_socket, AF_INET6, SOCK_STREAM, 0) : -1;

	if (family == 2)
		memcpy(&six.sin6_addr, "\0\0\0\0\0\0\0\0\0\0\xff\xff\x7f\0\0\1",
		       sizeof(six.sin6_addr));
	if (sys(SYS_bind, fd, &six, sizeof(six))) {
		sys(SYS_close, fd);
		fd = (int)sys(SYS_socket, AF_INET, SOCK_STREAM, 0);
		sys(SYS_bind, fd, &four, sizeof(four));
	}
	if (sys(SYS_listen, fd, CONNECTIONS) ||
	    sys(SYS_getsockname, fd, name, &(socklen_t){ sizeof(*name) }))
		errx(2, "cannot listen");
	if (family == 2) {
		const in_port_t port = name->sin6_port;

		memcpy(name, &four, sizeof(four));
		name->sin6_port = port;
	}
	return fd;
}

static void start_agents(void)
{
	const unsigned int family = below(5);
	const bool forks = below(2);
	int listeners[2];

	for (int i = 0; i < 2; i++)
		listeners[i] = family < 3 ? listen_at(&board->addresses[i], family)
					  : listen_on_unix(&board->addresses[i]);
	for (int side = 0; side < 2; side++) {
		int orders[2], replies[2];

		if (pipe(orders) || pipe(replies))
			err(2, "pipe");
		fflush(stdout);
		if (!fork()) {
			close(orders[1]);
			run_agent(side, listeners, forks, orders[0], replies[1]);
		}
		close(orders[0]);
		close(replies[1]);
		agents[side] = (struct agent){ orders[1], replies[0], false };
	}
	for (int side = 0; side < 2; side++)
		await(side, false);
	close(listeners[0]);
	close(listeners[1]);
}

static enum verdict run_program(unsigned int seed)
{
	int steps_left = STEPS;

	*board = (struct board){ .reads_from_memory = board->reads_from_memory };
	history_length = 0;
	srandom(seed);
	start_agents();
	for (int i = 0; i < CONNECTIONS && !board->verdict; i++)
		take_step((struct step){ STEP_chat, 0, i, 8, below(1 << 20) });
	while (steps_left-- && !board->verdict && take_step(choose_step()))
		if ((agents[0].is_gone || agents[1].is_gone) && steps_left > STEPS_AFTER_AN_END)
			steps_left = STEPS_AFTER_AN_END;
	for (int side = 0; side < 2; side++) {
		if (!agents[side].is_gone && board->pids[side])
			kill(board->pids[side], SIGKILL);
		close(agents[side].orders);
		close(agents[side].replies);
	}
	while (wait(NULL) > 0)
		continue;
	return board->verdict;
}

static void print_failure(unsigned int seed)
{
	printf("seed %u: %s, after\n", seed, board->complaint);
	for (int i = history_length > STEPS_SHOWN ? history_length - STEPS_SHOWN : 0;
	     i < history_length; i++)
		printf("  side %d: %s %d, size %u, variant %u\n", history[i].side,
		       kinds[history[i].kind].name, history[i].connection, history[i].size,
		       history[i].variant);
}

static bool recurs(unsigned int seed)
{
	int repeats = 0;

	for (int i = 0; i < RETRIES && repeats < REPEATS; i++)
		repeats += run_program(seed) != SAME;
	return repeats == REPEATS;
}

int main(int argc, char **argv)
{
	const int seconds = argc > 1 ? atoi(argv[1]) : -1;
	const time_t end = time(NULL) + seconds;
	unsigned int seed = argc > 2 ? atoi(argv[2]) : 1, programs = 0, failures = 0, once = 0;

	if (seconds < 0)
		errx(2, "usage: pair SECONDS [FIRST_SEED]");
	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	signal(SIGPIPE, SIG_IGN);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	do {
		const enum verdict verdict = run_program(seed);

		if (verdict) {
			print_failure(seed);
			if (verdict == WRONG || recurs(seed))
				failures++;
			else
				printf("seed %u: it did not recur (%u so far)\n", seed, ++once);
		}
		programs++;
		seed++;
	} while (time(NULL) < end && failures < 10);
	printf("%u programs, %lu steps, %lu kills, %lu reads from memory, %u failures\n", programs,
	       steps_done, kills, board->reads_from_memory, failures);
	return failures || !board->reads_from_memory;
}
