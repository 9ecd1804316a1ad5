// SPDX-License-Identifier: MIT
/* The status is gathered as JSON, and the text is printed from that. */
#include <bpf/bpf.h>
#include <errno.h>
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "abi/control.h"
#include "calls.h"
#include "command.h"
#include "instance.h"
#include "json_text.h"
#include "kernel_features.h"
#include "live/live.h"
#include "names.h"
#include "status.h"
#include "units/units.h"

#define CALL_ENTRY(name, group, kind) { #name, group },

static const struct {
	const char *name;
	enum call_group group;
} calls[] = { FOR_EACH_CALL(CALL_ENTRY) };

static void append_string(json_object *array, const char *text)
{
	json_object_array_add(array, json_object_new_string(text));
}

static int compare_holders(const void *a, const void *b)
{
	return (int)((const struct holder *)a)->tgid - (int)((const struct holder *)b)->tgid;
}

static void list_processes(struct holder *holders, __u32 slots, json_object *processes)
{
	qsort(holders, slots, sizeof(*holders), compare_holders);
	for (__u32 first = 0, end = 0; first < slots; first = end) {
		json_object *process;

		while (end < slots && holders[end].tgid == holders[first].tgid)
			end++;
		process = json_object_new_object();
		json_add(process, "pid", json_object_new_int64(holders[first].visible_pid));
		json_add(process, "name", json_text(proc_name((pid_t)holders[first].visible_pid)));
		json_add(process, "threads", json_object_new_int64(end - first));
		json_object_array_add(processes, process);
	}
}

static void add_shares(json_object *status, const char *key, __u32 used, __u32 total)
{
	json_object *usage = json_add(status, key, json_object_new_object());

	json_add(usage, "used", json_object_new_int64(used));
	json_add(usage, "free", json_object_new_int64(total > used ? total - used : 0));
	json_add(usage, "total", json_object_new_int64(total));
}

/* Another layout keeps its holders in another way, and then none are listed. */
static int add_usage(json_object *status, const union description *description)
{
	struct holder *holders = allocate(MAX_SLOTS, sizeof(*holders));
	__u64 *tasks = allocate(MAX_SLOTS, sizeof(*tasks));
	__u32 count = 0, position, hosts = 0, tenants = 0;
	bool is_counted[MAX_TABLES] = { false };
	int error = 0;

	if (!strcmp(description->layout, LAYOUT_VERSION)) {
		count = MAX_SLOTS;
		/* The end of the map is reported as a failure. */
		error = bpf_map_lookup_batch(instance_open_pin(PIN_OWNERS), NULL, &position, tasks,
					     holders, &count, NULL);
	}
	if (error && error != -ENOENT) {
		error = fail("cannot read the slots: %m; this needs CAP_BPF");
	} else {
		error = 0;
		for (const struct holder *holder = holders; holder < holders + count; holder++) {
			hosts += holder->table == HOST_TABLE;
			tenants += holder->table != HOST_TABLE &&
				   !is_counted[holder->table % MAX_TABLES];
			is_counted[holder->table % MAX_TABLES] = true;
		}
		add_shares(status, "slots", hosts, description->request.slots);
		add_shares(status, "containers", tenants, description->tenants);
		list_processes(holders, count,
			       json_add(status, "processes", json_object_new_array()));
	}
	free(holders);
	free(tasks);
	return error;
}

static json_object *unix_group(__u32 gid)
{
	const struct group *group;
	char name[256];

	if (gid == EVERY_GROUP)
		return NULL;
	group = getgrgid(gid);
	if (group)
		snprintf(name, sizeof(name), "%s", group->gr_name);
	else
		snprintf(name, sizeof(name), "%u", gid);
	return json_text(name);
}

static void add_description(json_object *status, union description *description)
{
	const struct request *request = &description->request;
	json_object *list, *events;

	json_add(status, "version", json_object_new_string(request->version));
	json_add(status, "layout", json_object_new_string(description->layout));
	json_add(status, "backend", json_object_new_string(backend_names[description->backend]));
	json_add(status, "taxes_syscalls", json_object_new_boolean(!!description->taxes_syscalls));
	json_add(status, "light_hooks", json_object_new_boolean(!!description->has_light_hooks));
	json_add(status, "vdso_getrandom",
		 json_object_new_boolean(kernel_has(FEATURE_VDSO_GETRANDOM)));
	json_add(status, "root_only", json_object_new_boolean(!!request->root_only));
	if (request->root_only)
		json_add(status, "root_only_reason",
			 json_object_new_string(root_only_text(request->root_only)));
	json_add(status, "group", unix_group(request->gid));

	list = json_add(status, "hooks", json_object_new_array());
	events = json_add(status, "hook_events", json_object_new_object());
	for (const char *hook = strtok(description->hooks, " "); hook; hook = strtok(NULL, " ")) {
		append_string(list, hook);
		json_add(events, hook, json_object_new_string(hook_event(hook)));
	}
	list = json_add(status, "call_groups", json_object_new_array());
	for (int bit = 0; group_names[bit]; bit++)
		if (request->groups & 1U << bit)
			append_string(list, group_names[bit]);
	list = json_add(status, "calls", json_object_new_array());
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		if (request->groups & calls[i].group)
			append_string(list, calls[i].name);
}

static void print_list(json_object *status, const char *label, const char *key)
{
	json_object *list = json_object_object_get(status, key);

	printf("%-10s", label);
	for (size_t i = 0; i < json_object_array_length(list); i++)
		printf(" %s", json_object_get_string(json_object_array_get_idx(list, i)));
	putchar('\n');
}

static void print_costs(json_object *status)
{
	printf("cost:      %s; any program pays roughly 0.1 us a hook, at\n",
	       json_is(status, "taxes_syscalls") ? "every syscall is slower"
						 : "most syscalls run no hook");
	json_object_object_foreach(json_object_object_get(status, "hook_events"), hook, event)
		printf("             %-30s %s\n", hook, json_object_get_string(event));
}

static void print_text(json_object *status, const union description *description)
{
	json_object *slots = json_object_object_get(status, "slots");
	json_object *containers = json_object_object_get(status, "containers");
	json_object *processes = json_object_object_get(status, "processes");

	printf("bysyscall: running (version %s)\n", json_string(status, "version"));
	printf("back end:  %s%s\n", backend_name(description),
	       description->taxes_syscalls ? ", which taxes every syscall" : "");
	print_list(status, "hooks:", "hooks");
	print_costs(status);
	print_list(status, "groups:", "call_groups");
	print_list(status, "calls:", "calls");
	printf("paths:     %s\n", !strstr(json_string(status, "call_groups"), "paths")
					  ? "off; --calls +paths serves 'run --io paths'"
				  : json_is(status, "light_hooks")
					  ? "absolute ones; --calls +files adds the rest"
					  : "all");
	printf("getrandom: %s\n",
	       kernel_has(FEATURE_VDSO_GETRANDOM) ? "from the vDSO" : "not in this kernel's vDSO");
	if (json_is(status, "root_only"))
		printf("users:     root only: %s\n", json_string(status, "root_only_reason"));
	else if (json_string(status, "group"))
		printf("users:     root, and the group %s\n", json_string(status, "group"));
	else
		puts("users:     all");
	printf("slots:     %s used, %s free\n", json_string(slots, "used"),
	       json_string(slots, "free"));
	printf("containers: %s served, room for %s more\n", json_string(containers, "used"),
	       json_string(containers, "free"));
	printf("processes: %zu\n", json_object_array_length(processes));
	for (size_t i = 0; i < json_object_array_length(processes); i++) {
		json_object *process = json_object_array_get_idx(processes, i);

		if (!i)
			printf("%10s %8s  %s\n", "PID", "THREADS", "NAME");
		printf("%10s %8s  %s\n", json_string(process, "pid"),
		       json_string(process, "threads"), json_string(process, "name"));
	}
}

static void print_enabled(json_object *status)
{
	json_object *unit, *mode;

	for (size_t i = 0; (unit = json_item(status, "enabled", i)); i++) {
		printf("%-10s %s", i ? "" : "enabled:", json_string(unit, "unit"));
		for (size_t j = 0; (mode = json_item(unit, "modes", j)); j++)
			printf("%s%s", j ? "," : ", with --io ", json_object_get_string(mode));
		putchar('\n');
	}
}

static int gather(json_object *status, union description *description)
{
	if (lock_acquire())
		return -1;
	if (!instance_describe(description)) {
		json_add(status, "running", json_object_new_boolean(false));
		return 0;
	}
	json_add(status, "running", json_object_new_boolean(true));
	add_description(status, description);
	return add_usage(status, description);
}

int status_gather(json_object *status)
{
	return gather(status, &(union description){ .size = "" });
}

static int show_daemon(bool as_json)
{
	json_object *status = json_object_new_object();
	union description description;
	bool is_running;

	if (require_root("status") || gather(status, &description))
		return EXIT_FAILURE;
	is_running = json_is(status, "running");
	json_add(status, "enabled", enabled_units());
	if (as_json)
		json_print(stdout, status);
	else if (is_running)
		print_text(status, &description);
	else
		puts("bysyscall: not running");
	if (!as_json)
		print_enabled(status);
	json_object_put(status);
	if (is_running && !instance_takes_clients(&description))
		return -fail(
			"no new program can connect, as after a start that was interrupted; run "
			"'sudo bysyscall start'");
	return is_running ? EXIT_SUCCESS : EXIT_NOT_RUNNING;
}

int status_command(int argc, char **argv)
{
	static const struct option options[] = { { "json", no_argument, NULL, 'j' },
						 { "pid", required_argument, NULL, 'p' },
						 COMMON_OPTIONS };
	bool as_json = false;
	pid_t pid = 0;
	int option;

	while ((option = next_option_of(argc, argv, "+:hVp:", options)) != -1) {
		if (option == 'p')
			pid = parse_pid(optarg);
		as_json |= option == 'j';
	}
	expect_no_operands(argc, argv);
	return pid ? show_process(pid, as_json) : show_daemon(as_json);
}
