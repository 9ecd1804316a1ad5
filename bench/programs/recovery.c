// SPDX-License-Identifier: MIT
/*
 * Usage: recovery THREADS COMMAND
 *
 * Lets each of so many threads ask, runs a command that reloads the daemon, and lets each ask
 * again, one after another. Prints the median nanoseconds of those second calls.
 */
#include <err.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "timing.h"

#define MOST_THREADS 16384
#define STACK_SIZE 65536

static sem_t turn, done;

static void *ask_twice(void *result)
{
	double start;

	getpid();
	sem_post(&done);
	sem_wait(&turn);
	start = now();
	getpid();
	*(double *)result = now() - start;
	sem_post(&done);
	pause();
	return NULL;
}

int main(int argc, char **argv)
{
	static double times[MOST_THREADS];
	const int count = argc == 3 ? (int)strtol(argv[1], NULL, 10) : 0;
	pthread_attr_t small;
	pthread_t thread;

	if (count < 1 || count > MOST_THREADS)
		errx(2, "usage: recovery THREADS COMMAND");
	sem_init(&turn, 0, 0);
	sem_init(&done, 0, 0);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, STACK_SIZE);
	for (int i = 0; i < count; i++)
		if (pthread_create(&thread, &small, ask_twice, &times[i]) || sem_wait(&done))
			errx(1, "cannot start a thread");
	if (system(argv[2]))
		errx(1, "%s failed", argv[2]);
	for (int i = 0; i < count; i++) {
		sem_post(&turn);
		sem_wait(&done);
	}
	printf("%f\n", quantile(times, count, 0.5));
	return 0;
}
