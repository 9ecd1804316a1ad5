// SPDX-License-Identifier: MIT
/*
 * Usage: preads FILE SIZE COUNT [WARM_UP]
 *
 * Prints the mean nanoseconds of COUNT reads at random offsets, after WARM_UP more that are not
 * timed.
 */
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#include "timing.h"

static int fd;
static size_t size, blocks;

static void read_at_random(long count)
{
	static char buffer[65536];
	static uint64_t random = 1;

	while (count--) {
		random = random * 6364136223846793005 + 1442695040888963407;
		if (pread(fd, buffer, size, (off_t)(((random >> 32) * blocks >> 32) * size)) !=
		    (ssize_t)size)
			err(1, "pread");
	}
}

int main(int argc, char **argv)
{
	if (argc < 4 || (fd = open(argv[1], O_RDONLY)) < 0 || (size = atol(argv[2])) - 1 >= 65536)
		errx(2, "usage: preads FILE SIZE COUNT [WARM_UP]");
	blocks = lseek(fd, 0, SEEK_END) / size;
	read_at_random(argc > 4 ? atol(argv[4]) : 0);
	printf("%f\n", time_batch(read_at_random, atol(argv[3])) / atof(argv[3]));
	return 0;
}
