// SPDX-License-Identifier: MIT
/*
 * `bysyscall profile` of the whole machine. Counting makes a cheap syscall four times slower, so it
 * is done only in brief windows, at random times.
 */
#include <poll.h>
#include <search.h>
#include <string.h>
#include <sys/param.h>

#include "command.h"
#include "json_text.h"
#include "proc.h"
#include "report.h"

#define WINDOW_SECONDS 0.004
#define SECONDS_BETWEEN_WINDOWS 0.5 /* on average */
/* In CPUs. What uses less is not listed. */
#define LEAST_USE 0.002
#define ROWS_PRINTED 15
#define DEEPEST_FAMILY 32

static struct target targets[MOST_TARGETS];
static size_t count;

/* A process that has only forked is of its parent's program. */
static pid_t founder_of(pid_t pid)
{
	for (int depth = 0; depth < DEEPEST_FAMILY && proc_is_fork(pid); depth++) {
		const pid_t parent = (pid_t)proc_field(pid, "PPid");

		/* An orphan's parent is another program. */
		if (parent <= 1 || !proc_runs_same_file(pid, parent))
			break;
		pid = parent;
	}
	return pid;
}

static void add_process(pid_t pid, const char *our_unit)
{
	char container[CONTAINER_ID_SIZE], unit[NAME_MAX + 1] = "";
	const bool is_contained = container_of(pid, container);
	const bool is_in_unit =
		!is_contained && service_of(pid, unit) && strcmp(unit, our_unit) != 0;
	const pid_t founder = is_contained || is_in_unit ? pid : founder_of(pid);
	char *key = is_contained || is_in_unit ? text_of("%s", is_contained ? container : unit)
					       : text_of("%d", founder);
	ENTRY *entry =
		count < MOST_TARGETS ? hsearch((ENTRY){ key, &targets[count] }, ENTER) : NULL;
	struct target *target = entry ? entry->data : NULL;

	if (target == &targets[count]) {
		count++;
		target->is_surveyed = true;
		strcpy(target->unit, is_in_unit ? unit : "");
		target_add_pid(target, founder);
	} else {
		free(key);
	}
	if (target && pid != *target->pids)
		target_add_pid(target, pid);
}

static int find_targets(void)
{
	char our_unit[NAME_MAX + 1] = "";
	size_t total = 0;
	pid_t *pids = proc_tree(EVERY_PROCESS, &total);

	if (!pids || !hcreate(2 * total))
		return -1;
	service_of(THIS_PROCESS, our_unit);
	for (size_t i = 0; i < total; i++)
		if (proc_live_thread(pids[i]))
			add_process(pids[i], our_unit);
	free(pids);
	return 0;
}

/* Returns false if a signal has come. */
static bool wait_for(double seconds, int signals)
{
	const struct timespec time = { (time_t)seconds,
				       (long)((seconds - (double)(time_t)seconds) * 1e9) };

	return seconds <= 0 || !ppoll(&(struct pollfd){ signals, POLLIN, 0 }, 1, &time, NULL);
}

/* One window in each equal part of the time. */
static int watch(double seconds, int signals)
{
	const int parts = MAX((int)(seconds / SECONDS_BETWEEN_WINDOWS), 1);
	const double start = seconds_now();

	srand48((long)(start * 1e9));
	for (int part = 0; part < parts; part++) {
		if (!wait_for(start + (part + drand48()) * seconds / parts - seconds_now(),
			      signals))
			return 0;
		if (tracing_open_window())
			return -1;
		wait_for(WINDOW_SECONDS, signals);
		tracing_close_window();
		tracing_poll(NULL);
	}
	wait_for(start + seconds - seconds_now(), signals);
	return 0;
}

static void add_identity(json_object *row, const struct target *target)
{
	json_object *pids = json_object_new_array();

	json_add(row, "kind",
		 json_text(*target->container ? "container"
			   : *target->unit    ? "unit"
					      : "process"));
	json_add(row, "name",
		 json_text(*target->container ? target->container
			   : *target->unit    ? target->unit
					      : proc_name(*target->pids)));
	for (size_t i = 0; i < target->pid_count; i++)
		json_object_array_add(pids, json_object_new_int64(target->pids[i]));
	json_add(row, "pids", pids);
}

/* Returns whether any is left. */
static bool forget_dead(struct target *target)
{
	size_t kept = 0;

	for (size_t i = 0; i < target->pid_count; i++)
		if (proc_live_thread(target->pids[i]))
			target->pids[kept++] = target->pids[i];
	target->pid_count = kept;
	return kept;
}

static void add_row(json_object *list, struct profile profile)
{
	struct target *target = &targets[profile.target];
	const double cpus = tracing_cpu_time(profile.target) / 1e9 / profile.seconds;
	json_object *row, *best;

	if (cpus < LEAST_USE || !forget_dead(target))
		return;
	row = json_append_object(list);
	target_examine(target);
	tracing_collect(&profile);
	add_identity(row, target);
	advice_add(row, &profile, target);
	best = json_item(row, "advice", 0);
	json_add(row, "cpus", json_object_new_double(cpus));
	json_add(row, "cpu_share", json_object_new_double(json_number(best, "cpu_share")));
	json_add(row, "saving", json_object_new_double(cpus * json_number(best, "cpu_share")));
	json_add(row, "mode", json_object_get(json_object_object_get(best, "mode")));
	json_add(row, "command", json_object_get(json_object_object_get(best, "next")));
	json_add(row, "local_peers", profile.peers);
	free(profile.sites);
	free(profile.classes);
}

static int best_first(const void *a, const void *b)
{
	return json_compare_descending(a, b, "saving") ?: json_compare_descending(a, b, "cpus");
}

static void print_text(FILE *out, json_object *report)
{
	json_object *row;

	fprintf(out, "%-32s %8s %6s %11s  %s\n", "TARGET", "PID", "CPU %", "COULD SAVE", "MODE");
	for (size_t i = 0; i < ROWS_PRINTED && (row = json_item(report, "targets", i)); i++) {
		json_object *obstacle = json_item(row, "obstacles", 0);

		fprintf(out, "%-32s %8s %6.1f %11.1f  %s\n", json_string(row, "name"),
			json_object_get_string(json_item(row, "pids", 0)),
			json_number(row, "cpus") * 100, json_number(row, "saving") * 100,
			json_string(row, "mode") ?: "none");
		if (json_string(row, "mode"))
			report_print_next(out, json_item(row, "advice", 0));
		else if (obstacle)
			fprintf(out, "    # Not %s, because %s.\n", json_string(obstacle, "mode"),
				json_string(obstacle, "reason"));
	}
	fputs(json_item(report, "targets", 0) ? "\nBoth figures are in percent of one CPU. Savings "
						"are estimates, which tune then measures.\n"
					      : "\nThere was too little activity to judge; profile "
						"the machine under load.\n",
	      out);
}

int survey(FILE *out, double seconds, int signals, bool as_json)
{
	static struct profile profile;
	json_object *report, *list;

	allow_many_descriptors();
	if (tracing_start(&profile, targets, true) || find_targets() ||
	    tracing_follow_targets(count))
		return -1;
	fprintf(stderr, "bysyscall: watching the whole machine for %.1f seconds\n", seconds);
	profile.seconds = -seconds_now();
	if (watch(seconds, signals))
		return -1;
	profile.seconds += seconds_now();
	if (tracing_finish(&profile))
		return -1;
	report = json_object_new_object();
	json_add(report, "seconds", json_object_new_double(profile.seconds));
	list = json_add(report, "targets", json_object_new_array());
	for (profile.target = 0; profile.target < count; profile.target++)
		add_row(list, profile);
	json_object_array_sort(list, best_first);
	if (as_json)
		json_print(out, report);
	else
		print_text(out, report);
	json_object_put(report);
	return fflush(out) ? fail("cannot write the report: %m") : 0;
}
