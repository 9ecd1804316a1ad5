// SPDX-License-Identifier: MIT
/* `bysyscall status -p`. It is gathered as JSON, and the text is printed from that. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "abi/connect.h"
#include "command.h"
#include "live.h"
#include "names.h"

static json_object *member(json_object *object, const char *key, json_object *(*create)(void))
{
	return json_object_object_get(object, key) ?: json_add(object, key, create());
}

static void add_rate(json_object *object, const char *table, const char *call, double rate)
{
	json_object *rates = member(object, table, json_object_new_object);

	if (rate >= 0.5)
		json_add(rates, call,
			 json_object_new_int64((int64_t)(json_number(rates, call) + rate + 0.5)));
}

static void add_rates(json_object *object, const struct row *row)
{
	add_rate(object, "bypassed_per_second", row->name, row->bypassed);
	add_rate(object, "passed_per_second", row->name, row->passed);
}

static void add_to_set(json_object *object, const char *key, const char *text)
{
	json_object *set = member(object, key, json_object_new_array);

	for (size_t i = 0; text && i < json_object_array_length(set); i++)
		if (!strcmp(json_object_get_string(json_object_array_get_idx(set, i)), text))
			return;
	if (text)
		json_object_array_add(set, json_text(text));
}

/* The process cannot tell an absent daemon from one that it cannot see. We can. */
static const char *reason_for(const struct client *client, const struct row *row,
			      unsigned int modes, char text[LONGEST_TEXT])
{
	const char *reason = client_text(client, row->reason, text);

	if (reason && !strncmp(reason, "no daemon", 9) && daemon_is_visible())
		return "the daemon runs now, but the process has not found it; it started first, "
		       "or its root lacks the daemon's folders; restart it";
	if (!row->mode)
		return reason;
	if (!(modes & row->mode))
		return "the mode for it is not on";
	if (switches_are_paused(client_switches(client)))
		return PAUSED_REASON;
	if (reason)
		return reason;
	return row->mode & (MODE_READ | MODE_PATHS) ? "it has no answer that can be kept" : NULL;
}

static void add_client(json_object *status, json_object *process, const struct client *client)
{
	json_object *reasons = member(process, "reasons", json_object_new_object);
	const union switches switches = client_switches(client);
	const unsigned int wanted = switches.lasting.modes ^ switches.trial.changes.modes;
	const unsigned int modes = wanted & client_ready_modes(client);
	char text[LONGEST_TEXT];

	json_add(process, "version", json_text(client->monitor.version));
	json_add(process, "paused", json_object_new_boolean(switches_are_paused(switches)));
	for (int bit = 0; mode_names[bit]; bit++)
		if (modes & 1U << bit)
			add_to_set(process, "modes", mode_names[bit]);
	for (int i = 0; i < MISTAKES; i++)
		add_to_set(process, "problems",
			   client_text(client, client->monitor.mistakes[i], text));
	for (const struct row *row = client->rows; row < client->rows + client->row_count; row++) {
		const bool has_stood_aside = row->reason && (row->mode & wanted & ~modes);

		add_rates(status, row);
		add_rates(process, row);
		if ((row->passed >= 0.5 && row->passed > row->bypassed / 100) || has_stood_aside)
			json_add(reasons, row->name,
				 json_text(reason_for(client, row, wanted, text) ?: "unknown"));
	}
}

static json_object *begin_process(json_object *processes, pid_t pid)
{
	json_object *process = json_append_object(processes);

	json_add(process, "pid", json_object_new_int64(pid));
	json_add(process, "name", json_text(proc_name(pid)));
	json_add(process, "loaded", json_object_new_boolean(false));
	json_add(process, "paused", json_object_new_boolean(false));
	add_to_set(process, "libraries", NULL);
	add_to_set(process, "modes", NULL);
	add_to_set(process, "problems", NULL);
	add_rates(process, &(struct row){ .mode = 0 });
	json_add(process, "reasons", json_object_new_object());
	return process;
}

static json_object *gather(const struct clients *clients)
{
	json_object *status = json_object_new_object(), *process = NULL, *processes;
	pid_t last = 0;

	json_add(status, "pid", json_object_new_int64(clients->subject->pid));
	json_add(status, "loaded", json_object_new_boolean(false));
	json_add(status, "running", json_object_new_boolean(daemon_is_visible()));
	add_rates(status, &(struct row){ .mode = 0 });
	processes = json_add(status, "processes", json_object_new_array());
	FOR_EACH_CLIENT(client, clients) {
		if (client->pid != last)
			process = begin_process(processes, client->pid);
		last = client->pid;
		if (*client->library) {
			json_add(status, "loaded", json_object_new_boolean(true));
			json_add(process, "loaded", json_object_new_boolean(true));
			add_to_set(process, "libraries", client->library);
		}
		if (client->address)
			add_client(status, process, client);
		else if (client->error)
			add_to_set(process, "problems", "it may not be examined; try sudo");
		else if (*client->library)
			add_to_set(process, "problems",
				   "its library is of an earlier release; restart it");
		else
			add_to_set(process, "problems",
				   "the library is not loaded; start it with 'bysyscall run', or "
				   "set LD_PRELOAD");
	}
	return status;
}

static void print_each(json_object *process, const char *key, const char *before)
{
	json_object *list = json_object_object_get(process, key);

	for (size_t i = 0; i < json_object_array_length(list); i++)
		printf("%s%s", before, json_object_get_string(json_object_array_get_idx(list, i)));
}

static void print_calls(json_object *process)
{
	json_object *bypassed = json_object_object_get(process, "bypassed_per_second");
	json_object *passed = json_object_object_get(process, "passed_per_second");
	json_object *reasons = json_object_object_get(process, "reasons");
	json_object *calls = json_object_new_object();
	json_object *const tables[] = { bypassed, passed, reasons };

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		json_object_object_foreach(tables[i], call, value)
			json_add(calls, call, json_object_get(value));
	}
	if (json_object_object_length(calls))
		printf("  %-16s %12s %12s  %s\n", "CALL", "BYPASSED/S", "PASSED/S", "WHY PASSED");
	else if (json_string(process, "version"))
		puts("  in that second it made none of the calls that the library answers");
	json_object_object_foreach(calls, call, unused)
	{
		(void)unused;
		printf("  %-16s %12.0f %12.0f  %s\n", call, json_number(bypassed, call),
		       json_number(passed, call), json_string(reasons, call) ?: "");
	}
	json_object_put(calls);
}

static void print_text(json_object *status)
{
	json_object *processes = json_object_object_get(status, "processes");

	if (!json_is(status, "running"))
		puts("bysyscall: no daemon is running");
	for (size_t i = 0; i < json_object_array_length(processes); i++) {
		json_object *process = json_object_array_get_idx(processes, i);

		printf("%s %s", json_string(process, "pid"), json_string(process, "name"));
		print_each(process, "libraries", ", ");
		print_each(process, "modes", ", mode ");
		if (json_is(process, "paused"))
			fputs(", paused", stdout);
		print_each(process, "problems", "\n  ");
		putchar('\n');
		print_calls(process);
	}
}

int show_process(pid_t pid, bool as_json)
{
	struct clients clients = { .subject = &(struct subject){ .pid = pid } };
	json_object *status;
	bool is_loaded = false;

	if (clients_find(&clients))
		return EXIT_FAILURE;
	FOR_EACH_CLIENT(client, &clients)
		is_loaded |= *client->library;
	if (is_loaded)
		observe_for_a_second(&clients);
	status = gather(&clients);
	observe_stop(&clients);
	if (as_json)
		json_print(stdout, status);
	else
		print_text(status);
	json_object_put(status);
	return is_loaded ? EXIT_SUCCESS : EXIT_NOT_RUNNING;
}
