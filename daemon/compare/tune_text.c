// SPDX-License-Identifier: MIT
/* The text of `bysyscall tune`, which is printed from its JSON. */
#include "compare.h"

static void print_throughput(json_object *ratio)
{
	printf("  %-10s %.0f/s without, %.0f/s with: %.2fx (95%% interval %.2f to %.2f)\n",
	       "rate:", 1 / json_number(ratio, "seconds_without"),
	       1 / json_number(ratio, "seconds_with"), json_number(ratio, "ratio"),
	       json_number(ratio, "low"), json_number(ratio, "high"));
}

static void print_mode(json_object *result)
{
	json_object *delay = json_object_object_get(result, "delay");
	const double mean = json_number(delay, "mean_seconds");
	const double longest = json_number(delay, "longest_seconds");

	if (json_string(result, "reason")) {
		printf("%s: not tried: %s\n", json_string(result, "mode"),
		       json_string(result, "reason"));
		return;
	}
	printf("%s: %s\n  ", json_string(result, "mode"), json_string(result, "verdict"));
	print_ratio("CPU time:", json_object_object_get(result, "cpu"));
	print_throughput(json_object_object_get(result, "throughput"));
	if (longest)
		printf("  %-10s %s on average, and %s at most\n",
		       "delay:", seconds_text(mean, mean), seconds_text(longest, longest));
	else
		printf("  %-10s none\n", "delay:");
	if (json_number(result, "hook_cpus"))
		printf("  %-10s %.1f%% of a CPU on the whole machine, which is counted above\n",
		       "hooks:", json_number(result, "hook_cpus") * 100);
	if (json_string(result, "catch"))
		printf("  %-10s %s\n", "catch:", json_string(result, "catch"));
}

void tune_print(json_object *report, const struct subject *subject)
{
	json_object *item;

	if (json_is(report, "idle"))
		return;
	if (json_string(report, "unit"))
		printf("for each %s:\n", json_string(report, "unit"));
	for (size_t i = 0; (item = json_item(report, "modes", i)); i++)
		print_mode(item);
	fputs("kept:", stdout);
	for (size_t i = 0; (item = json_item(report, "kept", i)); i++)
		printf("%s%s", i ? "," : " ", json_object_get_string(item));
	puts(!json_item(report, "kept", 0) ? " nothing"
	     : subject->pid ? ", until it ends; name that in BYSYSCALL_IO to start with it"
			    : ", now and at each start");
}
