// SPDX-License-Identifier: MIT
/* Usage: asker COUNT. A short-lived program that asks for its pid so many times. */
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	for (long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0; count > 0; count--)
		if (getpid() <= 0)
			return EXIT_FAILURE;
	return EXIT_SUCCESS;
}
