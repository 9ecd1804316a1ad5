// SPDX-License-Identifier: MIT
/* A process to checkpoint, which asks only for random bytes. It draws enough to be given a
 * generator, creates the file "ready", and waits for SIGUSR1. Then it and a child each print a few
 * draws, one to a line. */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#define WARM_UP 2000
#define PRINTED 4

static uint64_t draw(void)
{
	uint64_t value;

	if (getrandom(&value, sizeof(value), 0) != sizeof(value))
		err(2, "getrandom");
	return value;
}

int main(void)
{
	int status = 0, number;
	sigset_t go;
	pid_t child;

	closefrom(3);
	sigemptyset(&go);
	sigaddset(&go, SIGUSR1);
	sigprocmask(SIG_BLOCK, &go, NULL);
	for (int i = 0; i < WARM_UP; i++)
		draw();
	close(creat("ready", 0600));
	sigwait(&go, &number);

	child = fork();
	if (child < 0)
		err(2, "fork");
	for (int i = 0; i < PRINTED; i++)
		dprintf(STDOUT_FILENO, "%016llx\n", (unsigned long long)draw());
	if (child)
		waitpid(child, &status, 0);
	return status != 0;
}
