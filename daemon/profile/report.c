// SPDX-License-Identifier: MIT
/* The report is gathered as JSON, and the text is printed from that. */
#include <bysyscall/hook.h>
#include <string.h>

#include "command.h"
#include "json_text.h"
#include "report.h"

#define SITES_REPORTED 20
#define ROWS_PRINTED 12

static json_object *add_row(json_object *list, const struct profile *profile, int number,
			    const struct totals *totals)
{
	json_object *row = json_append_object(list);
	double cost = true_cost(profile, totals);

	json_add(row, "name", json_text(bysyscall_name(number) ?: "unknown"));
	json_add(row, "count", json_object_new_uint64(totals->count));
	json_add(row, "per_second",
		 json_object_new_double((double)totals->count / profile->seconds));
	json_add(row, "cpu_seconds", json_object_new_double(cost / 1e9));
	json_add(row, "cpu_share", json_object_new_double(cost / profile->cpu_nanoseconds));
	return row;
}

static int dearest_first(const void *a, const void *b)
{
	return json_compare_descending(a, b, "cpu_seconds");
}

static json_object *gather(const struct profile *profile, const struct target *target)
{
	json_object *report = json_object_new_object(), *list;

	json_add(report, "seconds", json_object_new_double(profile->seconds));
	json_add(report, "cpu_seconds", json_object_new_double(profile->cpu_nanoseconds / 1e9));
	json_add(report, "overhead_ns_per_call", json_object_new_int64((int64_t)profile->overhead));

	list = json_add(report, "syscalls", json_object_new_array());
	for (int number = 0; number < PROFILED_NUMBERS; number++)
		if (profile->calls[number].count)
			add_row(list, profile, number, &profile->calls[number]);
	json_object_array_sort(list, dearest_first);

	list = json_add(report, "sites", json_object_new_array());
	for (const struct site *site = profile->sites;
	     site < profile->sites + profile->site_count && site < profile->sites + SITES_REPORTED;
	     site++) {
		json_object *row = add_row(list, profile, (int)site->key.number, &site->totals);

		json_add(row, "close_succession",
			 json_object_new_boolean(site->totals.count > 100 &&
						 site->totals.close * 2 > site->totals.count));
		json_add(row, "site", place_describe(&site->place));
		json_add(row, "caller",
			 site->callers->weight ? place_describe(&site->callers->place) : NULL);
	}

	list = json_add(report, "dropped", json_object_new_object());
	json_add(list, "tasks", json_object_new_uint64(profile->lost_tasks));
	json_add(list, "calls_without_site", json_object_new_uint64(profile->lost_calls));
	json_add(list, "samples", json_object_new_uint64(profile->lost_samples));
	json_add(report, "local_peers", profile->peers);
	advice_add(report, profile, target);
	return report;
}

static void print_place(FILE *out, json_object *place)
{
	fprintf(out, "%s", basename(json_string(place, "object")));
	if (json_string(place, "symbol"))
		fprintf(out, " %s+%#lx", json_string(place, "symbol"),
			(long)json_number(place, "offset"));
	else
		fprintf(out, "+%#lx", (long)json_number(place, "address"));
}

static void print_rows(FILE *out, json_object *list, const char *title)
{
	fprintf(out, "\n%-18s %12s %12s %10s %6s\n", title, "CALLS", "A SECOND", "CPU ms", "CPU %");
	for (size_t i = 0; i < json_object_array_length(list) && i < ROWS_PRINTED; i++) {
		json_object *row = json_object_array_get_idx(list, i);
		json_object *site = json_object_object_get(row, "site"),
			    *caller = json_object_object_get(row, "caller");

		fprintf(out, "%-18s %12s %12.0f %10.2f %6.1f", json_string(row, "name"),
			json_string(row, "count"), json_number(row, "per_second"),
			json_number(row, "cpu_seconds") * 1e3, json_number(row, "cpu_share") * 100);
		if (site) {
			fputs(json_number(row, "close_succession") ? " * " : "   ", out);
			print_place(out, site);
		}
		if (caller) {
			fputs(", from ", out);
			print_place(out, caller);
		}
		fputc('\n', out);
	}
}

static void print_peers(FILE *out, json_object *list)
{
	if (json_object_array_length(list))
		fprintf(out, "\n%-18s %12s %12s\n", "LOCAL PEER", "PID", "ITS READS");
	for (size_t i = 0; i < json_object_array_length(list) && i < ROWS_PRINTED; i++) {
		json_object *row = json_object_array_get_idx(list, i);

		fprintf(out, "%-18s %12s %12s\n", json_string(row, "name"), json_string(row, "pid"),
			json_string(row, "reads"));
	}
}

void report_print_next(FILE *out, json_object *item)
{
	const char *next = json_string(item, "next");

	if (strstr(next, " run --device "))
		fputs("    # In place of the container, and with its other options:\n", out);
	else if (json_is(item, "lacks_arguments") && !strcmp(next, json_string(item, "command")))
		fputs("    # Add its arguments: the process has overwritten them.\n", out);
	fprintf(out, "    %s\n", next);
}

static void print_mode(FILE *out, json_object *item)
{
	fprintf(out, "\nThis could save about %.0f%% of the CPU time, on %s %s\n(%s):\n",
		json_number(item, "cpu_share") * 100, json_string(item, "calls"),
		json_string(item, "removes"), json_string(item, "caveat"));
	report_print_next(out, item);
}

static void print_small_estimates(FILE *out, json_object *report)
{
	json_object *item;

	for (size_t i = 0; (item = json_item(report, "small_estimates", i)); i++)
		fprintf(out, "%s%s could save about %.1f%%, on %s %s\n",
			i ? "    "
			  : "\nThese are small, but only 'bysyscall tune' or 'compare' can tell:\n "
			    "   ",
			json_string(item, "mode"), json_number(item, "cpu_share") * 100,
			json_string(item, "calls"), json_string(item, "removes"));
}

static void print_advice(FILE *out, json_object *report)
{
	json_object *advice = json_object_object_get(report, "advice"),
		    *obstacles = json_object_object_get(report, "obstacles");

	if (json_number(report, "idle"))
		fputs("\nThere was too little activity to judge; profile it under load.\n", out);
	else if (!json_object_array_length(advice) && !json_object_array_length(obstacles) &&
		 !json_item(report, "small_estimates", 0))
		fputs("\nNothing that bysyscall does would help this program.\n", out);
	print_small_estimates(out, report);
	for (size_t i = 0; i < json_object_array_length(obstacles); i++) {
		json_object *item = json_object_array_get_idx(obstacles, i);

		fprintf(out, "\nNot advised: %s, for %s %s,\nbecause %s.\n",
			json_string(item, "mode"), json_string(item, "calls"),
			json_string(item, "removes"), json_string(item, "reason"));
	}
	for (size_t i = 0; i < json_object_array_length(advice); i++)
		print_mode(out, json_object_array_get_idx(advice, i));
}

void report_print(FILE *out, const struct profile *profile, const struct target *target,
		  bool as_json)
{
	json_object *report = gather(profile, target);

	if (as_json) {
		json_print(out, report);
	} else {
		fprintf(out,
			"%.2f s, with %.3f s of CPU time, after taking off the %.0f ns that "
			"profiling added to each call\n",
			profile->seconds, profile->cpu_nanoseconds / 1e9, profile->overhead);
		print_rows(out, json_object_object_get(report, "syscalls"), "SYSCALL");
		print_rows(out, json_object_object_get(report, "sites"), "CALL SITE");
		fprintf(out, "* most of its calls come within %d us of the thread's last syscall\n",
			CLOSE_NANOSECONDS / 1000);
		print_peers(out, profile->peers);
		if (profile->lost_tasks || profile->lost_calls || profile->lost_samples)
			fprintf(out,
				"\nDropped: %llu tasks, the sites of %llu calls, and %llu samples "
				"of callers.\n",
				profile->lost_tasks, profile->lost_calls, profile->lost_samples);
		print_advice(out, report);
	}
	json_object_put(report);
}
