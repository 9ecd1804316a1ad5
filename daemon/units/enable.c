// SPDX-License-Identifier: MIT
/* `bysyscall enable` and `disable`. */
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "kernel_features.h"
#include "lifecycle/instance.h"
#include "live/live.h"
#include "names.h"

/* A service that fails only after it has started is given the first to do so. */
#define SECONDS_TO_STAY_UP 2
#define SECONDS_TO_BE_SERVED 15

struct change {
	struct units units;
	unsigned int modes;
	bool has_modes, is_now, is_all;
};

static void parse_change(int argc, char **argv, const struct option *options, struct change *change)
{
	int option;

	while ((option = next_option_of(argc, argv, ":hV", options)) != -1) {
		if (option == 'i')
			change->modes |= parse_modes(argc, argv, true);
		change->has_modes |= option == 'i';
		change->is_now |= option == 'n';
		change->is_all |= option == 'a';
	}
	while (optind < argc)
		units_parse(&change->units, argv[optind++]);
	if (change->is_all == !!change->units.count)
		usage_error(change->is_all ? "--all takes no unit" : "name a unit, such as nginx");
}

static int check_unit(const char *unit)
{
	if (!strncmp(unit, "bysyscall", strlen("bysyscall")) ||
	    unit_property_is(unit, "DefaultDependencies", "no"))
		return fail("%s starts too early to wait for the daemon, so leave it out", unit);
	if (!unit_property_is(unit, "RootDirectory", "") ||
	    !unit_property_is(unit, "RootImage", ""))
		return fail("%s has a root of its own, without the library; see containers.md",
			    unit);
	return 0;
}

static unsigned int daemons_groups(bool *taxes_syscalls)
{
	union description running = { .size = "" };

	instance_describe(&running);
	*taxes_syscalls = running.taxes_syscalls;
	return running.request.groups;
}

/* Brings the daemon up to date, and says how. */
static int update_daemon(void)
{
	bool did_tax, taxes;
	const unsigned int before = daemons_groups(&did_tax);
	const int error = groups_update();
	const unsigned int after = daemons_groups(&taxes);

	for (int bit = 0; group_names[bit]; bit++)
		if ((before ^ after) & 1U << bit)
			printf("bysyscall: the daemon %s the %s group\n",
			       after & 1U << bit ? "now has" : "has dropped", group_names[bit]);
	if (taxes && !did_tax)
		puts("bysyscall: on this kernel, that taxes every syscall");
	return error;
}

static const char *why_client_unserved(const struct client *client, unsigned int modes)
{
	static char text[LONGEST_TEXT];
	const unsigned int lacking = modes & ~client_ready_modes(client);

	if (!client->address || !client->monitor.ready_modes)
		return "it has not loaded the library, as when it is static, setuid or clears its "
		       "environment";
	return client_text(client, client->monitor.why_unconnected, text)
		       ?: (lacking ? client_reason(client, lacking, text)
					     ?: "a mode has stood aside"
				   : NULL);
}

/* A wrapper or a helper may lack the library, so one process will do. */
static const char *why_unserved(const char *unit, size_t *served, size_t *all)
{
	struct subject subject = { .units = { 1, { (char *)unit } } };
	const char *why = "it has no process";
	struct clients clients = { .subject = &subject };
	bool has_library = false;

	*served = 0;
	clients_find(&clients);
	observe_sample(&clients);
	FOR_EACH_CLIENT(client, &clients) {
		const char *its = has_library && !client->address
					  ? why
					  : why_client_unserved(client, unit_modes(unit));

		has_library |= !!client->address;
		*served += !its;
		why = its ?: why;
	}
	*all = clients.pid_count;
	clients_free(&clients);
	return *served ? NULL : why;
}

static int check_running(const char *unit, double start)
{
	size_t served = 0, all = 0;

	for (;; usleep(200000)) {
		const bool has_stayed = seconds_now() - start >= SECONDS_TO_STAY_UP;
		const char *why = has_stayed ? why_unserved(unit, &served, &all) : "";

		if (!unit_property_is(unit, "ActiveState", "active") ||
		    !unit_property_is(unit, "NRestarts", "0"))
			return fail("%s did not stay up; 'journalctl -eu %s' says why", unit, unit);
		if (!why)
			break;
		if (seconds_now() - start > SECONDS_TO_BE_SERVED)
			return fail("%s is not served: %s", unit, why);
	}
	printf("bysyscall: restarted %s; it is up, with %zu of %zu processes served\n", unit,
	       served, all);
	return 0;
}

/* Also those that have failed too often to be started. */
static int restart(const struct units *units)
{
	struct units failed = { 0 };

	for (size_t i = 0; i < units->count; i++)
		if (unit_property_is(units->names[i], "ActiveState", "failed"))
			failed.names[failed.count++] = units->names[i];
	systemctl("reset-failed", &failed);
	return systemctl("restart", units);
}

static int put_files_back(void)
{
	int error = edits_undo();

	error |= systemctl("daemon-reload", NULL);
	return update_daemon() || error;
}

/* Those that stop when @unit does. A restart of it does not start them again. */
static void add_running_dependants(struct units *found, const char *unit)
{
	char *list = unit_property(unit, "RequiredBy,BoundBy,ConsistsOf"), *rest = list, *name;

	while (list && found->count < MOST_UNITS && (name = strtok_r(rest, NAME_SEPARATORS, &rest)))
		if (unit_property_is(name, "ActiveState", "active"))
			units_add(found, name);
	free(list);
}

static int restart_or_put_back(const struct units *units)
{
	struct units running = { 0 }, stopped = { 0 }, affected;
	int error;
	double start;

	for (size_t i = 0; i < units->count; i++)
		units_add(unit_property_is(units->names[i], "ActiveState", "active") ? &running
										     : &stopped,
			  units->names[i]);
	affected = running;
	for (size_t i = 0; i < affected.count; i++)
		add_running_dependants(&affected, affected.names[i]);
	error = restart(units);
	start = seconds_now();
	for (size_t i = 0; i < units->count && !error; i++)
		error = check_running(units->names[i], start);
	if (!error)
		return 0;
	error = systemctl("stop", &stopped);
	error |= put_files_back();
	error |= restart(&running);
	if (systemctl("start", &affected) || error)
		return fail("not everything could be put back; check 'systemctl status %s'",
			    *units->names);
	return fail("everything is back as it was");
}

/* Without our old drop-in, systemd shows what LD_PRELOAD the operator has given the unit since. */
static int write_files(const struct change *change)
{
	const struct units *units = &change->units;
	unsigned int modes[MOST_UNITS];
	bool had_any = false;
	int error = 0;

	for (size_t i = 0; i < units->count && !error; i++) {
		modes[i] = change->has_modes ? change->modes : unit_modes(units->names[i]);
		had_any |= unit_is_enabled(units->names[i]);
		error = unit_remove_files(units->names[i]);
	}
	error = error ?: (had_any ? systemctl("daemon-reload", NULL) : 0);
	for (size_t i = 0; i < units->count && !error; i++)
		error = unit_write_files(units->names[i], modes[i]);
	return error ?: systemctl("daemon-reload", NULL);
}

static void say_next_step(const char *unit, bool is_running)
{
	const unsigned int modes = unit_modes(unit);

	printf("bysyscall: enabled %s, with %s%s; ", unit, modes ? "--io " : "no I/O mode",
	       modes_text(modes));
	if (is_running)
		printf("under load, run 'sudo bysyscall tune %s'\n", unit);
	else
		printf("it takes effect at 'sudo systemctl restart %s'\n", unit);
}

static int enable(void *argument)
{
	const struct change *change = argument;

	if (write_files(change) || update_daemon()) {
		put_files_back();
		return -1;
	}
	edits_report();
	if (change->is_now && restart_or_put_back(&change->units))
		return -1;
	for (size_t i = 0; i < change->units.count; i++)
		say_next_step(change->units.names[i], change->is_now);
	for (int bit = 0; mode_names[bit]; bit++)
		if (change->modes & 1U << bit && mode_catch(1U << bit))
			printf("bysyscall: %s: %s\n", mode_names[bit], mode_catch(1U << bit));
	return 0;
}

int enable_command(int argc, char **argv)
{
	static const struct option options[] = { { "io", required_argument, NULL, 'i' },
						 { "now", no_argument, NULL, 'n' },
						 COMMON_OPTIONS };
	static struct change change;

	parse_change(argc, argv, options, &change);
	if (require_root("enable") || units_resolve(&change.units) ||
	    ((change.modes & MODE_PATHS) && kernel_require(FEATURE_PATH_TRACEPOINTS)))
		return EXIT_FAILURE;
	for (size_t i = 0; i < change.units.count; i++)
		if (check_unit(change.units.names[i]))
			return EXIT_FAILURE;
	return run_detached(enable, &change) ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* The library stays until a restart, but its modes need not. */
static int disable_unit(const char *unit)
{
	struct subject subject = { .units = { 1, { (char *)unit } } };
	const struct switching off = { .removed = unit_modes(unit) };

	if (unit_remove_files(unit))
		return -1;
	if (off.removed)
		switch_for_good(&subject, off, &(struct switched){ 0 });
	return 0;
}

static int disable(void *argument)
{
	const struct change *change = argument;
	const struct units *units = &change->units;
	int error = 0;

	for (size_t i = 0; i < units->count; i++)
		error |= disable_unit(units->names[i]);
	edits_report();
	error |= systemctl("daemon-reload", NULL);
	error |= update_daemon();
	if (change->is_now)
		error |= systemctl("try-restart", units);
	for (size_t i = 0; i < units->count && !error; i++)
		printf("bysyscall: disabled %s%s\n", units->names[i],
		       change->is_now ? "" : "; the library leaves it at its next restart");
	return error;
}

/* A unit that has since been removed is known only by its drop-in. */
static int find_enabled(struct change *change)
{
	json_object *all = enabled_units();
	struct units others = { 0 }, found = { 0 };

	for (size_t i = 0; change->is_all && i < json_object_array_length(all); i++)
		units_add(&change->units, json_string(json_object_array_get_idx(all, i), "unit"));
	json_object_put(all);
	for (size_t i = 0; i < change->units.count; i++)
		units_add(unit_is_enabled(change->units.names[i]) ? &found : &others,
			  change->units.names[i]);
	if (units_resolve(&others))
		return -1;
	for (size_t i = 0; i < others.count; i++) {
		if (unit_is_enabled(others.names[i]))
			units_add(&found, others.names[i]);
		else
			printf("bysyscall: %s is not enabled\n", others.names[i]);
	}
	change->units = found;
	return 0;
}

int disable_command(int argc, char **argv)
{
	static const struct option options[] = { { "all", no_argument, NULL, 'a' },
						 { "now", no_argument, NULL, 'n' },
						 COMMON_OPTIONS };
	static struct change change;

	parse_change(argc, argv, options, &change);
	if (require_root("disable") || find_enabled(&change))
		return EXIT_FAILURE;
	return change.units.count && run_detached(disable, &change) ? EXIT_FAILURE : EXIT_SUCCESS;
}
