// SPDX-License-Identifier: MIT
/* `bysyscall tune`: tries each mode in a running service, and keeps those that prove a gain. */
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "command.h"
#include "compare.h"
#include "kernel_features.h"
#include "lifecycle/instance.h"
#include "names.h"

#define EXACT_MODES (MODE_PATHS | MODE_READ)
#define DEFAULT_ROUNDS 30
/* Switching and counting disturb a service too, so a gain must be surely above this. */
#define LEAST_GAIN 1.01
#define FEWEST_CALLS 20
/* An end that has long had `local` alone looks for the other only every few seconds. */
#define MOST_WARM_UPS (mode == MODE_LOCAL ? 40 : 10)
#define IDLE_CPUS 0.05

static struct subject subject;
static struct rounds rounds;
static unsigned int tried = EXACT_MODES, mode;
static struct switching decided;
static struct delays delays;
/* The modes that have served calls in each of the subject's units. */
static unsigned int useful[MOST_UNITS];

static int slice_of(enum side side, struct slice *slice)
{
	const struct switching trial = { .added = decided.added | (side == WITH ? mode : 0),
					 .removed = decided.removed | (side == WITH ? 0 : mode) };

	/* Each connection takes a hundred calls to get its link. */
	return service_slice(trial, (mode | decided.added) & MODE_LOCAL ? 0.25 : 0.04, true, slice);
}

static void note_useful(void)
{
	char unit[NAME_MAX + 1];

	FOR_EACH_CLIENT(client, service_clients())
		FOR_EACH_ROW(row, client)
			if (row->mode == mode && row->bypassed && subject.units.count &&
			    proc_system_unit(client->pid, unit, sizeof(unit)))
				for (size_t i = 0; i < subject.units.count; i++)
					useful[i] |=
						strcmp(unit, subject.units.names[i]) ? 0 : mode;
}

static int measure(enum side side, struct cost *cost)
{
	struct slice slice;

	if (slice_of(side, &slice))
		return -1;
	*cost = slice.cost;
	if (side == WITHOUT)
		return 0;
	note_useful();
	delays.count += slice.delays.count;
	delays.total += slice.delays.total;
	delays.longest = MAX(delays.longest, slice.delays.longest);
	return 0;
}

static const char *why_unserved(const char *otherwise)
{
	static char text[LONGEST_TEXT];

	FOR_EACH_CLIENT(client, service_clients())
		if (client_reason(client, mode, text))
			return text;
	return otherwise;
}

/* Those that reach the library, of the calls that this mode is for. */
static bool has_calls(const struct slice *slice)
{
	return slice->seen[mode & (MODE_COALESCE | MODE_LOCAL) ? MODE_BATCH_INDEX
							       : __builtin_ctz(mode)] >=
	       FEWEST_CALLS;
}

static const char *why_untried(const struct slice *survey)
{
	static char text[LONGEST_TEXT];
	const unsigned int group = groups_for(mode);
	const char *unconnected = NULL;
	bool is_ready = false, is_connected = false;

	FOR_EACH_CLIENT(client, service_clients()) {
		if (!(client_ready_modes(client) & mode))
			continue;
		is_ready = true;
		is_connected |= !client->monitor.why_unconnected;
		unconnected =
			client_text(client, client->monitor.why_unconnected, text) ?: unconnected;
	}
	if (!is_ready)
		return why_unserved("it must be named in BYSYSCALL_IO when the service starts");
	if (survey->is_idle || !has_calls(survey))
		return "the service makes few calls or none that it could serve";
	if (group && !is_connected)
		return unconnected;
	if (mode == MODE_PATHS && !kernel_has(FEATURE_PATH_TRACEPOINTS))
		return "it needs Linux 6.14";
	if (group && group_is_on_offer(group) && geteuid())
		return "only root can give the daemon its group; try sudo";
	return NULL;
}

/* Returns 1 if the mode has begun to serve calls. */
static int warm_up(void)
{
	struct slice slice;

	observe_forget_reasons(service_clients());
	for (int i = 0; i < MOST_WARM_UPS; i++) {
		if (slice_of(WITH, &slice))
			return -1;
		if (slice.bypassed[__builtin_ctz(mode)])
			return 1;
	}
	return 0;
}

/*
 * Both sides have had the hooks. With the mode off, their price includes what they have added to
 * the service's own calls, and so the side without is cheaper by all of it.
 */
static int charge_for_hooks(json_object *result)
{
	struct slice slice;
	double price, share;
	int error;

	price_start(groups_for(mode));
	error = slice_of(WITHOUT, &slice) ?: slice_of(WITHOUT, &slice);
	price = price_finish();
	if (error)
		return -1;
	share = MIN(price / slice.cpus, 0.99);
	for (size_t i = 0; i < rounds.count; i++)
		rounds.costs[i][WITHOUT].cpu *= 1 - share;
	json_add(result, "hook_cpus", json_object_new_double(price));
	return 0;
}

/* All the modes together have the chance of one to win by luck. */
static double tail(void)
{
	return USUAL_TAIL / __builtin_popcount(tried);
}

static bool is_proven(json_object *result)
{
	const struct interval cpu = rounds_add_ratio(&rounds, result, "cpu", tail());
	const struct interval rate = rounds_add_ratio(&rounds, result, "throughput", tail());
	json_object *delay = json_add(result, "delay", json_object_new_object());
	const bool is_slower = cpu.high < 1 || rate.high * LEAST_GAIN < 1;
	const bool is_faster = cpu.low > LEAST_GAIN && !is_slower;

	json_add(delay, "mean_seconds",
		 json_object_new_double((double)delays.total / 1e9 / (double)MAX(delays.count, 1)));
	json_add(delay, "longest_seconds", json_object_new_double((double)delays.longest / 1e9));
	json_add(result, "rounds", json_object_new_int64((int64_t)rounds.count));
	json_add(result, "verdict",
		 json_text(is_faster   ? "faster"
			   : is_slower ? "slower"
				       : "unclear"));
	return is_faster;
}

/* A mode that could not be measured stays as it is. */
static int leave_untried(json_object *result, const char *why)
{
	json_add(result, "verdict", json_text("untried"));
	json_add(result, "reason", json_text(why));
	return 0;
}

static int try_mode(json_object *result, const struct slice *survey)
{
	const char *why = why_untried(survey);
	int warmth;

	json_add(result, "mode", json_text(modes_text(mode)));
	json_add(result, "catch", mode_catch(mode) ? json_text(mode_catch(mode)) : NULL);
	if (why)
		return leave_untried(result, why);
	fprintf(stderr, "bysyscall: trying %s%s%s\n", modes_text(mode),
		mode_catch(mode) ? ": " : "", mode_catch(mode) ?: "");
	if (groups_borrow(groups_for(decided.added | mode)) || (warmth = warm_up()) < 0)
		return -1;
	if (!warmth)
		return leave_untried(result, why_unserved("it has served no call"));
	delays = (struct delays){ 0 };
	if (rounds_run(&rounds, measure, 0) || charge_for_hooks(result))
		return -1;
	*(is_proven(result) ? &decided.added : &decided.removed) |= mode;
	return 0;
}

static int try_modes(json_object *report)
{
	json_object *results = json_add(report, "modes", json_object_new_array());
	struct slice survey;
	bool has_io = false;

	FOR_EACH_CLIENT(client, service_clients())
		has_io |= !!client->monitor.ready_modes;
	if (!has_io)
		return fail("%s has the plain library, which has no modes; %s",
			    subject_name(&subject),
			    subject.pid ? "preload libbysyscall-io.so instead" : "restart it");
	if (service_slice(decided, 0, false, &survey))
		return -1;
	json_add(report, "idle",
		 json_object_new_boolean(survey.is_idle && survey.cpus < IDLE_CPUS));
	json_add(report, "unit", survey.is_idle ? NULL : json_text(service_unit()));
	/* `paths` comes first, since the group that `read` borrows would make it serve more. */
	for (unsigned int left = json_is(report, "idle") ? 0 : tried; left; left &= ~mode) {
		mode = left & MODE_PATHS ?: left & -left;
		if (try_mode(json_append_object(results), &survey))
			return -1;
	}
	return 0;
}

/* A mode stays only in the units where it has served calls. */
static int keep_for_units(void)
{
	for (size_t i = 0; i < subject.units.count; i++) {
		char *unit = subject.units.names[i];
		const struct switching change = { .added = decided.added & useful[i],
						  .removed = decided.removed };
		const unsigned int before = unit_modes(unit),
				   after = (before | change.added) & ~change.removed;

		if ((after != before &&
		     (unit_write_files(unit, after) || systemctl("daemon-reload", NULL))) ||
		    switch_for_good(&(struct subject){ .units = { 1, { unit } } }, change,
				    &(struct switched){ 0 }))
			return -1;
	}
	return groups_for(decided.added | decided.removed) ? groups_update() : 0;
}

static int keep(void *unused)
{
	const unsigned int groups = groups_borrowed() & groups_for(decided.added);

	(void)unused;
	if (!subject.pid)
		return keep_for_units();
	return (groups ? start_with(groups) : 0)
		       ?: switch_for_good(&subject, decided, &(struct switched){ 0 });
}

static bool parse_args(int argc, char **argv)
{
	static const struct option options[] = { { "io", required_argument, NULL, 'i' },
						 { "json", no_argument, NULL, 'j' },
						 { "pid", required_argument, NULL, 'p' },
						 { "rounds", required_argument, NULL, 'n' },
						 COMMON_OPTIONS };
	unsigned int named = 0;
	bool as_json = false;
	int option;

	rounds.count = DEFAULT_ROUNDS;
	while ((option = next_option_of(argc, argv, ":hVp:", options)) != -1) {
		if (option == 'i')
			named |= parse_modes(argc, argv, false);
		else if (option == 'p')
			subject_set_pid(&subject, optarg);
		else if (option == 'n')
			rounds.count = parse_rounds(optarg);
		as_json |= option == 'j';
	}
	while (optind < argc)
		subject_parse(&subject, argv[optind++]);
	if (!subject.pid == !subject.units.count)
		usage_error("tune needs either units or -p PID");
	tried = named ?: tried;
	rounds.count = MAX(rounds.count, fewest_values(tail()));
	return as_json;
}

/* Only a drop-in of ours can record what is kept. */
static int check_units(void)
{
	for (size_t i = 0; i < subject.units.count; i++)
		if (!unit_is_enabled(subject.units.names[i]))
			return fail("%s is not enabled; use 'bysyscall enable --now' on it, or "
				    "tune -p PID",
				    subject.units.names[i]);
	return 0;
}

/* The report comes first, so that nothing is changed that has not been reported. */
int tune_command(int argc, char **argv)
{
	const bool as_json = parse_args(argc, argv);
	json_object *report = json_object_new_object();
	int error;

	if ((!subject.pid && require_root("tune")) || subject_resolve(&subject) || check_units() ||
	    service_prepare(&subject))
		return EXIT_FAILURE;
	error = try_modes(report);
	service_finish();
	if (error)
		return EXIT_FAILURE;
	json_add(report, "kept", json_names(mode_names, decided.added));
	if (as_json)
		json_print(stdout, report);
	else
		tune_print(report, &subject);
	if (json_is(report, "idle"))
		return -fail("%s is idle, with too little activity to judge; tune it under load",
			     subject_name(&subject));
	json_object_put(report);
	return fflush(stdout) || ((decided.added | decided.removed) && run_detached(keep, NULL))
		       ? EXIT_FAILURE
		       : EXIT_SUCCESS;
}
