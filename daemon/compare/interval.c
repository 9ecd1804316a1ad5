// SPDX-License-Identifier: MIT
/*
 * The sign test's interval. Times on a busy machine are far from normal, and this assumes only that
 * each value is as likely to be above the true median as below it.
 */
#include <stdlib.h>

#include "compare.h"

static int by_value(const void *first, const void *second)
{
	const double a = *(const double *)first, b = *(const double *)second;

	return (a > b) - (a < b);
}

/* The greatest number of heads that so many tosses give, or stay under, with this chance. */
static size_t values_outside(size_t count, double tail)
{
	double chance = 1, total;
	size_t heads = 0;

	for (size_t i = 0; i < count; i++)
		chance /= 2;
	for (total = chance;; heads++) {
		chance *= (double)(count - heads) / (double)(heads + 1);
		total += chance;
		if (total > tail)
			return heads;
	}
}

size_t fewest_values(double tail)
{
	size_t count = 1;

	while (tail * (double)(1UL << count) < 1)
		count++;
	return count;
}

struct interval interval_of(double *values, size_t count, double tail)
{
	const size_t outside = values_outside(count, tail);

	qsort(values, count, sizeof(*values), by_value);
	return (struct interval){ values[outside],
				  (values[(count - 1) / 2] + values[count / 2]) / 2,
				  values[count - 1 - outside] };
}
