// SPDX-License-Identifier: MIT
/* Says in which program its constructor runs. */
#include <stdio.h>
#include <unistd.h>

__attribute__((constructor)) static void announce(void)
{
	char program[256] = "";

	if (readlink("/proc/self/exe", program, sizeof(program) - 1) > 0)
		dprintf(STDOUT_FILENO, "constructed in %s\n", program);
}
