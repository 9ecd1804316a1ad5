// SPDX-License-Identifier: MIT
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "find.h"
#include "launch.h"
#include "lifecycle/instance.h"
#include "names.h"
#include "variables.h"

static bool list_has(const char *list, const char *path)
{
	while (*(list += strspn(list, PRELOAD_SEPARATORS))) {
		size_t length = strcspn(list, PRELOAD_SEPARATORS);

		if (!strncmp(list, path, length) && !path[length])
			return true;
		list += length;
	}
	return false;
}

/* Ours goes last, because sanitizers insist on being first. */
static int add_preload(const char *name)
{
	const char *present = getenv("LD_PRELOAD") ?: "";
	char path[PATH_MAX] = "", *list;
	int error;

	if (find_preload(name, path))
		return -1;
	if (list_has(present, path))
		return 0;
	list = text_of("%s%s%s", present, *present ? ":" : "", path);
	error = setenv("LD_PRELOAD", list, 1);
	free(list);
	return error ? fail("out of memory") : 0;
}

static const struct offer {
	unsigned int group;
	const char *name, *calls, *cost;
} offers[] = {
	{ GROUP_FILES, "files", "reads", "now taxes every syscall on this machine" },
	{ GROUP_PATHS, "paths", "lookups", "now watches every change of a file" },
};

static int add_group(void *group)
{
	return start_with(*(const unsigned int *)group);
}

static void offer_groups(const struct launch *launch)
{
	for (const struct offer *offer = offers; offer < offers + ARRAY_SIZE(offers); offer++) {
		unsigned int group = offer->group;

		if (!(groups_for(launch->io_modes) & group) || !group_is_on_offer(group))
			continue;
		if (geteuid())
			fail("%s go through the kernel until you run 'sudo bysyscall --calls +%s'",
			     offer->calls, offer->name);
		/* In a child, so that the program inherits nothing of it. */
		else if (!launch->borrows_groups && !run_detached(add_group, &group))
			fail("added the %s group to the daemon, which %s; to undo that, run 'sudo "
			     "bysyscall --calls -%s'",
			     offer->name, offer->cost, offer->name);
	}
	if (launch->borrows_groups)
		groups_borrow(groups_for(launch->io_modes));
}

void launch_take_option(struct launch *launch, int option, int argc, char **argv)
{
	if (option == 'k' && launch->hook)
		usage_error("run takes one --hook");
	if (option == 'k')
		launch->hook = optarg;
	if (option == 'i')
		launch->io_modes |= parse_modes(argc, argv, false);
	launch->raw |= option == 'r';
	launch->stats |= option == 's';
	launch->strict |= option == 't';
}

int launch_prepare(const struct launch *launch, const char *program)
{
	const bool patches = launch->raw || launch->hook;

	if (launch->strict && !patches)
		usage_error("--strict goes with --raw or --hook");
	if (launch->io_modes && patches)
		usage_error("--io is a preload, and does not go with --raw or --hook");
	if (!program)
		usage_error("run needs a command");
	preflight_check(launch, program);
	if (patches)
		return 0;
	offer_groups(launch);
	if (launch->stats)
		setenv(VARIABLE(LOG), "info", 1);
	return launch->io_modes ? setenv(VARIABLE(IO), modes_text(launch->io_modes), 1)
					  ?: add_preload("libbysyscall-io.so")
				: add_preload("libbysyscall.so");
}

int explain_exec_failure(const char *program)
{
	int error = errno;

	fail("cannot run '%s': %m; check its name and permissions", program);
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

int launch_program(const struct launch *launch, char **argv)
{
	if (launch->raw || launch->hook)
		launch_raw(launch, argv);
	else
		execvp(*argv, argv);
	return explain_exec_failure(*argv);
}

int run_command(int argc, char **argv)
{
	static const struct option options[] = { LAUNCH_OPTIONS, COMMON_OPTIONS };
	struct launch launch = { .hook = NULL };
	int option;

	while ((option = next_option(argc, argv, options)) != -1)
		launch_take_option(&launch, option, argc, argv);
	return launch_prepare(&launch, argv[optind]) ? EXIT_FAILURE
						     : launch_program(&launch, argv + optind);
}
