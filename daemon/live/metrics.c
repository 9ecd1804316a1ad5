// SPDX-License-Identifier: MIT
/* `bysyscall metrics`: Prometheus text. Clients count only while watched, so all are gauges. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "lifecycle/instance.h"
#include "lifecycle/status.h"
#include "live.h"

/* A process can map memory that never arrives. */
#define MOST_SECONDS 30

static const struct {
	const char *name, *help;
} gauges[] = {
	{ "up", "Whether the daemon is loaded." },
	{ "taxes_syscalls", "Whether its hooks slow down every syscall on the machine." },
	{ "slots_used", "Threads of the host that have a slot." },
	{ "slots_free", "Slots that the host has left." },
	{ "containers_used", "Containers that are served." },
	{ "containers_free", "Further containers that can be served." },
	{ "processes", "Processes that have loaded the library." },
	{ "paused_processes", "Those of them that are paused." },
	{ "bypassed_call_rate", "Calls answered without the kernel, in one second." },
	{ "passed_call_rate", "Calls that the library left to the kernel, in the same second." },
};

/* @samples has an object for each gauge, keyed by the labels. */
static void add(json_object *samples, const char *gauge, const char *labels, double value)
{
	json_object *series = json_object_object_get(samples, gauge)
				      ?: json_add(samples, gauge, json_object_new_object());

	json_add(series, labels, json_object_new_double(json_number(series, labels) + value));
}

/* For printable text, a JSON string is also a label's value. */
static void label_process(pid_t pid, char *labels, size_t size)
{
	char name[NAME_MAX + 1] = "";
	const bool is_container = proc_container(pid, name, sizeof(name));
	json_object *value;

	if (!is_container)
		proc_unit(pid, name, sizeof(name));
	value = json_text(name);
	snprintf(labels, size, "%s=%s", is_container ? "container" : "unit",
		 json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(value);
}

static void add_clients(json_object *samples, const struct clients *clients)
{
	char owner[3 * NAME_MAX] = "", labels[4 * NAME_MAX];
	pid_t last = 0;

	FOR_EACH_CLIENT(client, clients) {
		if (client->pid != last) {
			label_process(client->pid, owner, sizeof(owner));
			add(samples, "processes", owner, 1);
			add(samples, "paused_processes", owner,
			    !!client->monitor.switches.lasting.is_paused);
		}
		last = client->pid;
		for (const struct row *row = client->rows; row < client->rows + client->row_count;
		     row++) {
			if (row->bypassed + row->passed <= 0)
				continue;
			snprintf(labels, sizeof(labels), "call=\"%s\",%s", row->name, owner);
			add(samples, "bypassed_call_rate", labels, row->bypassed);
			add(samples, "passed_call_rate", labels, row->passed);
		}
	}
}

static int add_daemon(json_object *samples)
{
	json_object *status = json_object_new_object(), *slots, *containers;

	if (status_gather(status))
		return -1;
	lock_release();
	add(samples, "up", "", json_is(status, "running"));
	slots = json_object_object_get(status, "slots");
	containers = json_object_object_get(status, "containers");
	if (slots) {
		add(samples, "taxes_syscalls", "", json_is(status, "taxes_syscalls"));
		add(samples, "slots_used", "", json_number(slots, "used"));
		add(samples, "slots_free", "", json_number(slots, "free"));
		add(samples, "containers_used", "", json_number(containers, "used"));
		add(samples, "containers_free", "", json_number(containers, "free"));
	}
	json_object_put(status);
	return 0;
}

static void print_gauge(const char *name, const char *help, json_object *series)
{
	printf("# HELP bysyscall_%s %s\n# TYPE bysyscall_%s gauge\n", name, help, name);
	json_object_object_foreach(series, labels, value)
		printf("bysyscall_%s%s%s%s %.0f\n", name, *labels ? "{" : "", labels,
		       *labels ? "}" : "", json_object_get_double(value));
}

int metrics_command(int argc, char **argv)
{
	static const struct option options[] = { COMMON_OPTIONS };
	json_object *samples = json_object_new_object(), *series;
	struct clients clients = { .subject = &(struct subject){ .pid = EVERY_PROCESS } };

	next_option(argc, argv, options);
	expect_no_operands(argc, argv);
	alarm(MOST_SECONDS);
	if (require_root("metrics") || add_daemon(samples) || clients_find(&clients))
		return EXIT_FAILURE;
	if (clients.count)
		observe_for_a_second(&clients);
	add_clients(samples, &clients);
	observe_stop(&clients);
	for (size_t i = 0; i < ARRAY_SIZE(gauges); i++)
		if (json_object_object_get_ex(samples, gauges[i].name, &series))
			print_gauge(gauges[i].name, gauges[i].help, series);
	json_object_put(samples);
	return EXIT_SUCCESS;
}
