// SPDX-License-Identifier: MIT
/* Prints the nanoseconds of the process's first getpid(), and the median of a thread's first. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "timing.h"

static void *time_first_call(void *result)
{
	double start;

	now();
	start = now();
	getpid();
	*(double *)result = now() - start;
	return NULL;
}

int main(void)
{
	double process, threads[BATCHES];

	time_first_call(&process);
	for (int i = 0; i < BATCHES; i++) {
		pthread_t thread;

		pthread_create(&thread, NULL, time_first_call, &threads[i]);
		pthread_join(thread, NULL);
	}
	printf("%f %f\n", process, quantile(threads, BATCHES, 0.5));
	return 0;
}
