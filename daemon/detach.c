// SPDX-License-Identifier: MIT
/* Changes to the machine that must be made whole, or undone, even if the command is killed. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "signal_mask.h"

static int lifeline = -1;
static pid_t cleaner;

static pid_t fork_detached(void)
{
	pid_t child;

	fflush(NULL);
	child = fork();
	if (child < 0)
		return fail("cannot start a process: %m; free some memory");
	if (!child) {
		setsid();
		signals_block(SIGNAL_BIT(SIGPIPE) | SIGNAL_BIT(SIGTERM) | SIGNAL_BIT(SIGHUP) |
			      SIGNAL_BIT(SIGINT));
	}
	return child;
}

int run_detached(int (*work)(void *argument), void *argument)
{
	const pid_t child = fork_detached();
	int status;

	if (!child)
		exit(work(argument) ? EXIT_FAILURE : EXIT_SUCCESS);
	return child > 0 && waitpid(child, &status, 0) == child && !status ? 0 : -1;
}

int run_at_end(int (*work)(void *unused))
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return fail("cannot make a pipe: %m; free some descriptors");
	cleaner = fork_detached();
	if (!cleaner) {
		close(ends[1]);
		exit(read(ends[0], &(char){ 0 }, 1) || work(NULL));
	}
	close(ends[0]);
	lifeline = ends[1];
	return cleaner < 0 ? -1 : 0;
}

void settle_ends(void)
{
	if (cleaner <= 0)
		return;
	close(lifeline);
	waitpid(cleaner, NULL, 0);
	cleaner = 0;
}
