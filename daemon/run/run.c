// SPDX-License-Identifier: MIT
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "find.h"
#include "launch.h"
#include "lifecycle/instance.h"
#include "names.h"
#include "variables.h"

#define PRELOAD_SEPARATORS ": "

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

	if (find_library(name, path))
		return -1;
	if (strpbrk(path, PRELOAD_SEPARATORS))
		return fail(
			"LD_PRELOAD cannot name '%s'; move it to a path without spaces or colons",
			path);
	if (list_has(present, path))
		return 0;
	if (asprintf(&list, "%s%s%s", present, *present ? ":" : "", path) < 0)
		return fail("out of memory");
	error = setenv("LD_PRELOAD", list, 1);
	free(list);
	return error ? fail("out of memory") : 0;
}

static unsigned int parse_modes(int argc, char **argv)
{
	unsigned int all = 0, modes;

	for (const char *list = optarg;; list = argv[optind++]) {
		const char *unknown = names_parse(mode_names, list, &modes);

		if (unknown || !modes)
			usage_error("--io has no mode '%s'; choose from" FOR_EACH_MODE(SPACED_NAME),
				    unknown ?: list);
		all |= modes;
		/* Unquoted, "coalesce, batch" arrives as two words. */
		if (list[strlen(list) - 1] != ',' || optind == argc ||
		    names_parse(mode_names, argv[optind], &modes))
			return all;
	}
}

static int export_modes(unsigned int modes)
{
	char list[sizeof(FOR_EACH_MODE(SPACED_NAME))] = "";

	for (int bit = 0; mode_names[bit]; bit++)
		if (modes & 1U << bit)
			strcat(strcat(list, *list ? "," : ""), mode_names[bit]);
	return setenv(VARIABLE(IO), list, 1);
}

static const struct offer {
	unsigned int mode, group;
	const char *name, *calls, *cost;
} offers[] = {
	{ MODE_READ, GROUP_FILES, "files", "reads", "now taxes every syscall on this machine" },
	{ MODE_PATHS, GROUP_PATHS, "paths", "lookups", "now watches every change of a file" },
};

/* In a child, so that the program inherits nothing of it. */
static void offer_group(const struct offer *offer)
{
	char flag_dir[PATH_MAX];
	pid_t child;

	snprintf(flag_dir, sizeof(flag_dir), PUBLIC_OFF_FORMAT, offer->name);
	if (access(flag_dir, F_OK))
		return;
	if (geteuid()) {
		fail("%s go through the kernel until you run 'sudo bysyscall --calls +%s'",
		     offer->calls, offer->name);
		return;
	}
	child = fork();
	if (!child) {
		if (!start_with(offer->group))
			fail("added the %s group to the daemon, which %s; to undo that, run 'sudo "
			     "bysyscall --calls -%s'",
			     offer->name, offer->cost, offer->name);
		exit(EXIT_SUCCESS);
	}
	if (child > 0)
		waitpid(child, NULL, 0);
}

void launch_take_option(struct launch *launch, int option, int argc, char **argv)
{
	if (option == 'k' && launch->hook)
		usage_error("run takes one --hook");
	if (option == 'k')
		launch->hook = optarg;
	if (option == 'i')
		launch->io_modes |= parse_modes(argc, argv);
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
	for (size_t i = 0; i < ARRAY_SIZE(offers); i++)
		if (launch->io_modes & offers[i].mode)
			offer_group(&offers[i]);
	if (launch->stats)
		setenv(VARIABLE(LOG), "info", 1);
	return launch->io_modes
		       ? export_modes(launch->io_modes) ?: add_preload("libbysyscall-io.so")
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
