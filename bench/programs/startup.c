// SPDX-License-Identifier: MIT
/*
 * Usage: startup PROGRAM ARGUMENT ENVIRONMENT...
 *
 * Starts and reaps a program in each environment, taking turns. An environment is one or two
 * variables, with a space between. Prints the median nanoseconds in the first, and for each other,
 * that plus its median difference from the first.
 */
#include <err.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "timing.h"

#define ROUNDS 3001
#define MOST_ENVIRONMENTS 8

static double time_start(char **command, char **environment)
{
	double start = now();
	pid_t child;
	int status;

	if (posix_spawn(&child, command[0], NULL, NULL, command, environment) ||
	    waitpid(child, &status, 0) < 0 || status)
		errx(1, "%s failed", command[0]);
	return now() - start;
}

int main(int argc, char **argv)
{
	static double samples[MOST_ENVIRONMENTS][ROUNDS];
	char *environments[MOST_ENVIRONMENTS][3] = { { NULL } };
	int count = argc - 3;
	double first;

	if (count < 1 || count > MOST_ENVIRONMENTS)
		errx(2, "usage: startup PROGRAM ARGUMENT ENVIRONMENT...");
	for (int i = 0; i < count; i++) {
		environments[i][0] = strtok(argv[3 + i], " ");
		environments[i][1] = strtok(NULL, " ");
	}
	for (int round = 0; round < ROUNDS; round++) {
		int order[MOST_ENVIRONMENTS];

		shuffle(order, count);
		for (const int *i = order; i < order + count; i++)
			samples[*i][round] =
				time_start((char *[]){ argv[1], argv[2], NULL }, environments[*i]);
		for (int i = 1; i < count; i++)
			samples[i][round] -= samples[0][round];
	}
	first = quantile(samples[0], ROUNDS, 0.5);
	for (int i = 0; i < count; i++)
		printf("%f\n", first + (i ? quantile(samples[i], ROUNDS, 0.5) : 0));
	return 0;
}
