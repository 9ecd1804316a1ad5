/* SPDX-License-Identifier: MIT */
#ifndef BYSYSCALL_TIMING_H
#define BYSYSCALL_TIMING_H

#include <stdlib.h>
#include <time.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define BATCHES 21
#define BATCH_NANOSECONDS 2e6

static inline double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static inline int compare_doubles(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static inline double quantile(double *samples, size_t count, double fraction)
{
	qsort(samples, count, sizeof(*samples), compare_doubles);
	return samples[(size_t)((double)(count - 1) * fraction)];
}

/* Fills @order with the numbers below @count, in a new order each time. */
static inline void shuffle(int *order, int count)
{
	srandom((unsigned int)(random() + (long)now()));
	for (int i = 0; i < count; i++) {
		const int other = (int)(random() % (i + 1));

		order[i] = i;
		order[i] = order[other];
		order[other] = i;
	}
}

typedef void timed_loop(long count);

/* Defines a timed_loop. Nothing but the loop's counter is added to the statement's cost. */
#define LOOP(name, ...)                                    \
	static void loop_##name(long count)                \
	{                                                  \
		while (count--) {                          \
			__VA_ARGS__;                       \
			__asm__ volatile("" ::: "memory"); \
		}                                          \
	}

static inline double time_batch(timed_loop *loop, long count)
{
	double start = now();

	loop(count);
	return now() - start;
}

static inline long batch_size(timed_loop *loop)
{
	long count = 1;

	loop(1);
	while (time_batch(loop, count) < BATCH_NANOSECONDS)
		count *= 2;
	return count;
}

/* Medians, in nanoseconds a turn. The loops alternate, so that they meet the same noise. */
static inline void time_pair(timed_loop *const loops[2], double results[2])
{
	long counts[2] = { batch_size(loops[0]), batch_size(loops[1]) };
	double samples[2][BATCHES];

	for (int batch = 0, order[2]; batch < BATCHES; batch++) {
		shuffle(order, 2);
		for (const int *i = order; i < order + 2; i++)
			samples[*i][batch] = time_batch(loops[*i], counts[*i]) / (double)counts[*i];
	}
	for (int i = 0; i < 2; i++)
		results[i] = quantile(samples[i], BATCHES, 0.5);
}

#endif
