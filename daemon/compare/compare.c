// SPDX-License-Identifier: MIT
#include "compare.h"

#include "command.h"

#define SECONDS 10
#define SETTLE_SECONDS 0.06

static struct rounds rounds;

static int measure_service(enum side side, struct cost *cost)
{
	struct slice slice;

	if (service_slice((struct switching){ .pauses = side == WITHOUT }, SETTLE_SECONDS, true,
			  &slice))
		return -1;
	*cost = slice.cost;
	return 0;
}

/* A command is judged by its wall time, unless it clearly takes more of the CPU. */
static json_object *judge(bool is_service)
{
	json_object *result = json_object_new_object();
	const struct interval cpu = rounds_add_ratio(&rounds, result, "cpu", USUAL_TAIL);
	const struct interval ratio =
		is_service ? cpu : rounds_add_ratio(&rounds, result, "wall", USUAL_TAIL);

	if (is_service)
		json_add(result, "unit", json_text(service_unit()));
	json_add(result, "rounds", json_object_new_int64((int64_t)rounds.count));
	json_add(result, "verdict",
		 json_text(ratio.high < 1 || cpu.high < 1 ? "slower"
			   : ratio.low > 1		  ? "faster"
							  : "unclear"));
	return result;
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

struct args {
	struct launch launch;
	bool as_json, has_run_options;
	struct subject subject;
};

static void parse_args(int argc, char **argv, struct args *args)
{
	static const struct option options[] = { { "json", no_argument, NULL, 'j' },
						 { "pid", required_argument, NULL, 'p' },
						 { "rounds", required_argument, NULL, 'n' },
						 LAUNCH_OPTIONS,
						 COMMON_OPTIONS };
	int option;

	while ((option = next_option_of(argc, argv, "+:hVp:", options)) != -1) {
		if (option == 'j') {
			args->as_json = true;
		} else if (option == 'p') {
			args->subject.pid = parse_pid(optarg);
		} else if (option == 'n') {
			rounds.count = parse_rounds(optarg);
		} else {
			launch_take_option(&args->launch, option, argc, argv);
			args->has_run_options = true;
		}
	}
	if (args->subject.pid && (args->has_run_options || optind < argc))
		usage_error("-p compares a process as it runs, so it takes no command or mode");
	if (!args->subject.pid && optind == argc)
		usage_error("compare needs a command, or -p PID");
}

int compare_command(int argc, char **argv)
{
	static struct args args = { .launch.borrows_groups = true };
	json_object *result;
	bool is_service;
	int error;

	parse_args(argc, argv, &args);
	is_service = args.subject.pid;
	if (is_service ? service_prepare(&args.subject)
		       : command_prepare(&args.launch, argv + optind))
		return EXIT_FAILURE;
	error = rounds_run(&rounds, is_service ? measure_service : command_measure, SECONDS);
	if (is_service)
		service_finish();
	if (error)
		return EXIT_FAILURE;
	result = judge(is_service);
	if (args.as_json)
		json_print(stdout, result);
	else
		print_text(result);
	json_object_put(result);
	return EXIT_SUCCESS;
}
