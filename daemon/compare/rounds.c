// SPDX-License-Identifier: MIT
/* Running both sides in turns, and the ratio between them. */
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "command.h"
#include "compare.h"

#define MOST_DEFAULT_ROUNDS 200
#define PROGRESS_LINES 10

size_t parse_rounds(const char *text)
{
	const size_t count = parse_number("--rounds", text, MOST_ROUNDS);

	if (count < FEWEST_ROUNDS)
		usage_error("a verdict takes at least %d rounds", FEWEST_ROUNDS);
	return count;
}

static void show_progress(size_t done, size_t rounds)
{
	if (isatty(STDERR_FILENO))
		fprintf(stderr, "\rbysyscall: round %zu of %zu%s", done, rounds,
			done == rounds ? "\n" : "");
	else if (done * PROGRESS_LINES / rounds != (done - 1) * PROGRESS_LINES / rounds)
		fprintf(stderr, "bysyscall: round %zu of %zu\n", done, rounds);
}

static int run_round(measurer *measure, enum side first, struct cost *round)
{
	return measure(first, &round[first]) ?: measure(!first, &round[!first]);
}

/* The count depends on no result, so the interval stays honest. An extra round fills the caches. */
int rounds_run(struct rounds *rounds, measurer *measure, double seconds)
{
	const double start = seconds_now();

	if (run_round(measure, WITHOUT, rounds->costs[0]))
		return -1;
	if (!rounds->count) {
		rounds->count = (size_t)(seconds / (seconds_now() - start));
		rounds->count = MIN(MAX(rounds->count, FEWEST_ROUNDS), MOST_DEFAULT_ROUNDS);
	}
	/* Chance decides which side goes first, so that no rhythm of the machine can favour one. */
	srand48((long)(seconds_now() * 1e9));
	for (size_t i = 0; i < rounds->count; i++) {
		if (run_round(measure, lrand48() % SIDES, rounds->costs[i]))
			return -1;
		show_progress(i + 1, rounds->count);
	}
	return 0;
}

static double time_of(const struct cost *cost, const char *key)
{
	return MAX(strcmp(key, "cpu") ? cost->wall : cost->cpu, 1e-12);
}

struct interval rounds_add_ratio(const struct rounds *rounds, json_object *result, const char *key,
				 double tail)
{
	json_object *entry = json_add(result, key, json_object_new_object());
	double ratios[MOST_ROUNDS], natives[MOST_ROUNDS], native;
	struct interval ratio;

	for (size_t i = 0; i < rounds->count; i++) {
		natives[i] = time_of(&rounds->costs[i][WITHOUT], key);
		ratios[i] = natives[i] / time_of(&rounds->costs[i][WITH], key);
	}
	ratio = interval_of(ratios, rounds->count, tail);
	native = interval_of(natives, rounds->count, tail).median;
	json_add(entry, "ratio", json_object_new_double(ratio.median));
	json_add(entry, "low", json_object_new_double(ratio.low));
	json_add(entry, "high", json_object_new_double(ratio.high));
	json_add(entry, "seconds_without", json_object_new_double(native));
	json_add(entry, "seconds_with", json_object_new_double(native / ratio.median));
	return ratio;
}

const char *seconds_text(double seconds, double like)
{
	static const char *const units[] = { "s", "ms", "us", "ns" };
	static char texts[4][32];
	static size_t turn;
	char *text = texts[turn++ % ARRAY_SIZE(texts)];
	size_t unit = 0;

	for (; like < 1 && unit < ARRAY_SIZE(units) - 1; unit++) {
		like *= 1000;
		seconds *= 1000;
	}
	snprintf(text, sizeof(*texts), "%.*f %s", seconds < 10 ? 2 : seconds < 100, seconds,
		 units[unit]);
	return text;
}

void print_ratio(const char *label, json_object *ratio)
{
	const double native = json_number(ratio, "seconds_without");

	if (ratio)
		printf("%-10s %s without, %s with: %.2fx (95%% interval %.2f to %.2f)\n", label,
		       seconds_text(native, native),
		       seconds_text(json_number(ratio, "seconds_with"), native),
		       json_number(ratio, "ratio"), json_number(ratio, "low"),
		       json_number(ratio, "high"));
}
