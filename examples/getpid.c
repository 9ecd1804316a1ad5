// SPDX-License-Identifier: MIT
/* Calls getpid() N times, and checks every answer against the kernel's own. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "sys.h"

int main(int argc, char **argv)
{
	/* An inline instruction, because the library answers syscall() too. */
	pid_t truth = (pid_t)sys(SYS_getpid), answer = 0;
	long count = 1;
	char *end = "";

	errno = 0;
	if (argc > 1)
		count = strtol(argv[1], &end, 10);
	if (argc > 2 || *end || errno || count < 1) {
		fputs("usage: getpid [N], where N is a whole number above zero\n", stderr);
		return 2;
	}

	for (long i = 0; i < count; i++) {
		answer = getpid();
		if (answer != truth) {
			fprintf(stderr,
				"call %ld: pid from getpid() (%d) differs from pid from syscall "
				"(%d)\n",
				i + 1, answer, truth);
			return 1;
		}
	}
	printf("%ld pid from getpid() (%d) matches pid from syscall (%d)\n", count, answer, truth);
	return 0;
}
