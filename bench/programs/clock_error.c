// SPDX-License-Identifier: MIT
/*
 * Usage: clock_error THREADS
 *
 * Prints quantiles of how far the thread CPU clock is, in nanoseconds, outside what the kernel says
 * just before and just after.
 */
#include <err.h>
#include <pthread.h>
#include <stdio.h>

#include "sys.h"
#include "timing.h"

#define SAMPLES 2000000
#define MOST_THREADS 256

static double errors[SAMPLES];
static long taken;

static double nanoseconds(struct timespec time)
{
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void *sample(void *unused)
{
	for (long i; (i = __atomic_fetch_add(&taken, 1, __ATOMIC_RELAXED)) < SAMPLES;) {
		struct timespec before = { 0 }, answer, after = { 0 };
		double early, late;

		sys(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &before);
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &answer);
		sys(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &after);
		early = nanoseconds(before) - nanoseconds(answer);
		late = nanoseconds(answer) - nanoseconds(after);
		errors[i] = early > 0 ? early : late > 0 ? late : 0;
	}
	return unused;
}

int main(int argc, char **argv)
{
	static const double fractions[] = { 0.5, 0.99, 0.999, 0.9999, 1 };
	int count = argc == 2 ? atoi(argv[1]) : 0;
	pthread_t threads[MOST_THREADS];

	if (count < 1 || count > MOST_THREADS)
		errx(2, "usage: clock_error THREADS");
	for (int i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, sample, NULL);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	for (size_t i = 0; i < ARRAY_SIZE(fractions); i++)
		printf("%f\n", quantile(errors, SAMPLES, fractions[i]));
	return 0;
}
