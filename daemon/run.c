// SPDX-License-Identifier: MIT
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "launch.h"

#define PRELOAD_SEPARATORS ": "

/* Relative to this program, so that a build folder and a moved installation both work. */
int find_library(const char *name, char found[PATH_MAX])
{
	static const char *const places[] = { ".", LIBDIR_FROM_BINDIR "/bysyscall",
					      LIBDIR_FROM_BINDIR };
	char program[PATH_MAX], candidate[2 * PATH_MAX];
	const char *directory;

	if (!realpath("/proc/self/exe", program))
		return fail("cannot find this program: %m; mount /proc");
	directory = dirname(program);
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		char resolved[PATH_MAX];

		/* The file's own name stays, since an upgrade replaces what it points to. */
		snprintf(candidate, sizeof(candidate), "%s/%s", directory, places[i]);
		if (realpath(candidate, resolved) &&
		    snprintf(found, PATH_MAX, "%s/%s", resolved, name) < PATH_MAX &&
		    !access(found, R_OK))
			return 0;
	}
	return fail("cannot find %s in %s or %s; reinstall bysyscall", name, directory, candidate);
}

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

static void parse_launch(int argc, char **argv, struct launch *launch)
{
	static const struct option options[] = { { "hook", required_argument, NULL, 'k' },
						 { "raw", no_argument, NULL, 'r' },
						 { "stats", no_argument, NULL, 's' },
						 { "strict", no_argument, NULL, 't' },
						 COMMON_OPTIONS };
	int option;

	while ((option = next_option(argc, argv, options)) != -1) {
		if (option == 'k' && launch->hook)
			usage_error("run takes one --hook");
		if (option == 'k')
			launch->hook = optarg;
		launch->raw |= option == 'r';
		launch->stats |= option == 's';
		launch->strict |= option == 't';
	}
	if (launch->strict && !launch->raw && !launch->hook)
		usage_error("--strict goes with --raw or --hook");
	if (optind == argc)
		usage_error("run needs a command");
}

int run_command(int argc, char **argv)
{
	struct launch launch = { .hook = NULL };
	int error;

	parse_launch(argc, argv, &launch);
	if (launch.raw || launch.hook) {
		launch_raw(&launch, argv + optind);
	} else {
		if (launch.stats)
			setenv("BYSYSCALL_LOG", "info", 1);
		if (add_preload("libbysyscall.so"))
			return EXIT_FAILURE;
		execvp(argv[optind], argv + optind);
	}
	error = errno;
	fail("cannot run '%s': %m; check its name and permissions", argv[optind]);
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}
