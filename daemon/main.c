// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "command.h"
#include "lifecycle/instance.h"

static const struct subcommand {
	const char *name;
	int (*run)(int argc, char **argv);
} subcommands[] = {
	{ "start", start_command },	{ "stop", stop_command },
	{ "broker", broker_command },	{ "status", status_command },
	{ "metrics", metrics_command }, { "pause", pause_command },
	{ "resume", resume_command },	{ "compare", compare_command },
	{ "enable", enable_command },	{ "disable", disable_command },
	{ "tune", tune_command },	{ "run", run_command },
	{ "profile", profile_command },
};

static int dispatch(int argc, char **argv)
{
	if (argc < 2 || argv[1][0] == '-')
		return start_command(argc, argv);
	for (size_t i = 0; i < ARRAY_SIZE(subcommands); i++)
		if (!strcasecmp(argv[1], subcommands[i].name))
			return subcommands[i].run(argc - 1, argv + 1);
	usage_error("unknown command '%s'", argv[1]);
}

int main(int argc, char **argv)
{
	int status = dispatch(argc, argv);

	groups_return();
	if (fflush(stdout)) {
		fail("cannot write the output: %m");
		return EXIT_FAILURE;
	}
	return status;
}
