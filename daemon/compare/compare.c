// SPDX-License-Identifier: MIT
#include "compare.h"

#include <stdlib.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "command.h"
#include "json_text.h"

/* Without --rounds, as many as fit. That depends on no result, so the interval stays honest. */
#define SECONDS 10
#define MOST_DEFAULT_ROUNDS 200
#define PROGRESS_LINES 10

typedef int measurer(enum side side, struct cost *cost);

static struct cost costs[MOST_ROUNDS][SIDES];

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

/* A round that is not counted fills the caches. Returns how many were then run, or zero. */
static size_t run_rounds(measurer *measure, size_t rounds)
{
	struct timespec start, end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	if (run_round(measure, WITHOUT, costs[0]))
		return 0;
	clock_gettime(CLOCK_MONOTONIC, &end);
	if (!rounds) {
		rounds = (size_t)(SECONDS / (seconds_of(end) - seconds_of(start)));
		rounds = MIN(MAX(rounds, FEWEST_ROUNDS), MOST_DEFAULT_ROUNDS);
	}
	/* Chance decides which side goes first, so that no rhythm of the machine can favour one. */
	srand48(end.tv_nsec);
	for (size_t i = 0; i < rounds; i++) {
		if (run_round(measure, lrand48() % SIDES, costs[i]))
			return 0;
		show_progress(i + 1, rounds);
	}
	return rounds;
}

static double time_of(const struct cost *cost, bool is_wall)
{
	return MAX(is_wall ? cost->wall : cost->cpu, 1e-12);
}

static struct interval add_ratio(json_object *result, size_t rounds, bool is_wall)
{
	json_object *entry = json_add(result, is_wall ? "wall" : "cpu", json_object_new_object());
	double ratios[MOST_ROUNDS], natives[MOST_ROUNDS], native;
	struct interval ratio;

	for (size_t i = 0; i < rounds; i++) {
		natives[i] = time_of(&costs[i][WITHOUT], is_wall);
		ratios[i] = natives[i] / time_of(&costs[i][WITH], is_wall);
	}
	ratio = interval_of(ratios, rounds);
	native = interval_of(natives, rounds).median;
	json_add(entry, "ratio", json_object_new_double(ratio.median));
	json_add(entry, "low", json_object_new_double(ratio.low));
	json_add(entry, "high", json_object_new_double(ratio.high));
	json_add(entry, "seconds_without", json_object_new_double(native));
	json_add(entry, "seconds_with", json_object_new_double(native / ratio.median));
	return ratio;
}

static json_object *judge(size_t rounds, bool is_service)
{
	json_object *result = json_object_new_object();
	struct interval ratio = add_ratio(result, rounds, false);

	if (is_service)
		json_add(result, "unit", json_text(service_unit()));
	else
		ratio = add_ratio(result, rounds, true);
	json_add(result, "rounds", json_object_new_int64((int64_t)rounds));
	json_add(result, "verdict",
		 json_text(ratio.low > 1    ? "faster"
			   : ratio.high < 1 ? "slower"
					    : "unclear"));
	return result;
}

static void print_ratio(const char *label, json_object *entry)
{
	const double native = json_number(entry, "seconds_without");
	const double scale = native >= 1 ? 1 : native >= 1e-3 ? 1e3 : 1e6;
	const char *unit = native >= 1 ? "s" : native >= 1e-3 ? "ms" : "us";

	if (entry)
		printf("%-10s %.3g %s without, %.3g %s with: %.2fx (95%% interval %.2f to %.2f)\n",
		       label, native * scale, unit, json_number(entry, "seconds_with") * scale,
		       unit, json_number(entry, "ratio"), json_number(entry, "low"),
		       json_number(entry, "high"));
}

static void print_text(json_object *result)
{
	print_ratio("wall time:", json_object_object_get(result, "wall"));
	print_ratio("CPU time:", json_object_object_get(result, "cpu"));
	if (json_string(result, "unit"))
		printf("for each:  %s\n", json_string(result, "unit"));
	printf("verdict:   %s, after %s rounds\n", json_string(result, "verdict"),
	       json_string(result, "rounds"));
}

struct wish {
	struct launch launch;
	bool as_json, has_run_options;
	size_t rounds;
	pid_t pid;
};

static void parse_wish(int argc, char **argv, struct wish *wish)
{
	static const struct option options[] = { { "json", no_argument, NULL, 'j' },
						 { "pid", required_argument, NULL, 'p' },
						 { "rounds", required_argument, NULL, 'n' },
						 LAUNCH_OPTIONS,
						 COMMON_OPTIONS };
	int option;

	while ((option = next_option_of(argc, argv, "+:hVp:", options)) != -1) {
		if (option == 'j') {
			wish->as_json = true;
		} else if (option == 'p') {
			wish->pid = parse_pid(optarg);
		} else if (option == 'n') {
			wish->rounds = parse_number("--rounds", optarg, MOST_ROUNDS);
		} else {
			launch_take_option(&wish->launch, option, argc, argv);
			wish->has_run_options = true;
		}
	}
	if (wish->rounds && wish->rounds < FEWEST_ROUNDS)
		usage_error("a verdict takes at least %d rounds", FEWEST_ROUNDS);
	if (wish->pid && (wish->has_run_options || optind < argc))
		usage_error("-p compares a process as it runs, so it takes no command or mode");
	if (!wish->pid && optind == argc)
		usage_error("compare needs a command, or -p PID");
}

int compare_command(int argc, char **argv)
{
	struct wish wish = { .pid = 0 };
	json_object *result;
	size_t rounds;

	parse_wish(argc, argv, &wish);
	if (wish.pid ? service_prepare(wish.pid) : command_prepare(&wish.launch, argv + optind))
		return EXIT_FAILURE;
	rounds = run_rounds(wish.pid ? service_measure : command_measure, wish.rounds);
	if (wish.pid)
		service_finish();
	if (!rounds)
		return EXIT_FAILURE;
	result = judge(rounds, wish.pid);
	if (wish.as_json)
		json_print(stdout, result);
	else
		print_text(result);
	json_object_put(result);
	return EXIT_SUCCESS;
}
