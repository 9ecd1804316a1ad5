// SPDX-License-Identifier: MIT
/*
 * Usage: startup PROGRAM PRELOAD...
 *
 * Prints the median nanoseconds to start and reap a program under each preload, taking turns.
 */
#include <err.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

#include "timing.h"

#define ROUNDS 1001
#define MOST_PRELOADS 4

static double time_start(char *program, const char *preload)
{
	char variable[4096];
	double start;
	pid_t child;
	int status;

	snprintf(variable, sizeof(variable), "LD_PRELOAD=%s", preload);
	start = now();
	if (posix_spawn(&child, program, NULL, NULL, (char *[]){ program, NULL },
			(char *[]){ variable, NULL }) ||
	    waitpid(child, &status, 0) < 0 || status)
		errx(1, "%s failed", program);
	return now() - start;
}

int main(int argc, char **argv)
{
	static double samples[MOST_PRELOADS][ROUNDS];
	int preloads = argc - 2;

	if (preloads < 1 || preloads > MOST_PRELOADS)
		errx(2, "usage: startup PROGRAM PRELOAD...");
	for (int round = 0; round < ROUNDS; round++)
		for (int i = 0; i < preloads; i++)
			samples[i][round] = time_start(argv[1], argv[2 + i]);
	for (int i = 0; i < preloads; i++)
		printf("%f\n", quantile(samples[i], ROUNDS, 0.5));
	return 0;
}
