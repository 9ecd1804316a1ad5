// SPDX-License-Identifier: MIT
/* Usage: with_spy COMMAND...  Runs a command while the spy is loaded, with its map at SPY_FD. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../support/spy.h"

#include "spy.bpf.skel.h"

int main(int argc, char **argv)
{
	struct spy_bpf *programs = spy_bpf__open_and_load();
	pid_t child;
	int status;

	if (argc < 2 || !programs) {
		perror("cannot load the spy");
		return EXIT_FAILURE;
	}
	/* Clear of real syscalls, and of another run of the tests. */
	programs->bss->spy.magic = (getpid() % 65536 + 70000U) * 2 * SPY_CELLS;
	if (spy_bpf__attach(programs) || dup2(bpf_map__fd(programs->maps.bss), SPY_FD) < 0) {
		perror("cannot attach the spy");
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
