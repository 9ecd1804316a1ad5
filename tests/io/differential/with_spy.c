// SPDX-License-Identifier: MIT
/* Usage: with_spy COMMAND...  Runs a command while the spy is loaded, with its map at SPY_FD. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../support/spy_loader.h"

int main(int argc, char **argv)
{
	pid_t child;
	int status;

	if (argc < 2 || !spy_load()) {
		perror("cannot load the spy");
		return EXIT_FAILURE;
	}
	child = fork();
	if (!child) {
		execvp(argv[1], argv + 1);
		perror(argv[1]);
		_exit(EXIT_FAILURE);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0 || !WIFEXITED(status))
		return EXIT_FAILURE;
	return WEXITSTATUS(status);
}
