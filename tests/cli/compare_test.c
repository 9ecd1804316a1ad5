// SPDX-License-Identifier: MIT
/* The confidence interval behind compare's verdict. */
#include "compare/compare.h"

#include "../support/test.h"

#define TRIALS 4000

/* From a table of the binomial distribution. */
TEST(the_interval_is_the_sign_tests)
{
	static const struct {
		size_t count, low;
	} rows[] = { { 6, 1 }, { 8, 1 }, { 9, 2 }, { 20, 6 }, { 100, 40 }, { 1000, 469 } };
	double values[MOST_ROUNDS];

	for (size_t row = 0; row < ARRAY_SIZE(rows); row++) {
		const size_t count = rows[row].count;
		struct interval interval;

		for (size_t i = 0; i < count; i++)
			values[i] = (double)(count - i);
		interval = interval_of(values, count, USUAL_TAIL);
		CHECK_EQ(interval.low, rows[row].low);
		CHECK_EQ(interval.high, count + 1 - rows[row].low);
		CHECK_EQ(2 * interval.median, count + 1);
	}
}

/* With a long tail, as on a busy machine. */
static double noisy_time(void)
{
	return 1 + 0.02 / (drand48() + 0.001);
}

static int count_faster(size_t rounds, double gain)
{
	double ratios[MOST_ROUNDS];
	int faster = 0;

	for (int trial = 0; trial < TRIALS; trial++) {
		for (size_t i = 0; i < rounds; i++)
			ratios[i] = gain * noisy_time() / noisy_time();
		faster += interval_of(ratios, rounds, USUAL_TAIL).low > 1;
	}
	return faster;
}

TEST(no_gain_passes_for_one_in_under_a_twentieth_of_runs)
{
	srand48(test_seed());
	for (size_t rounds = FEWEST_ROUNDS; rounds < 40; rounds += 3)
		CHECK_THAT(count_faster(rounds, 1), <, TRIALS / 20);
	CHECK_THAT(count_faster(40, 1.1), >, TRIALS * 9 / 10);
}
