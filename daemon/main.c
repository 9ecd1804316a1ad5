// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "command.h"
#include "names.h"

#define HELP_ROW(name, bit, help) "      " #name "\t" help "\n"

static const struct subcommand {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *synopsis;
	const char *help;
} subcommands[] = {
	/* clang-format off */
	{ "start", start_command,
	  "[start] [--calls LIST] [--containers N] [--group NAME] [--hooks KIND] [--slots N]",
	  "Load the BPF programs, pin them and exit. Other options replace a running daemon,\n"
	  "  but a bare 'bysyscall' leaves its options alone.\n"
	  "  --calls LIST  groups of calls to answer (default: pid,creds,cputime; files with fentry):\n"
	  FOR_EACH_GROUP(HELP_ROW)
	  "      all\tevery group that this kernel supports\n"
	  "      +LIST or -LIST adds to or takes from the running daemon's groups\n"
	  "  --containers N  containers that can be served at once (default: 1024)\n"
	  "  --group NAME  serve only the members of this Unix group, and root\n"
	  "  --hooks KIND  auto (default), fentry, light or tracepoint\n"
	  "  --slots N     threads that can be served at once (default: 66560 or 9216)\n" },
	{ "stop", stop_command, "stop [--unmount]",
	  "Unload everything. Running programs ask the kernel again.\n"
	  "  --unmount     also remove the folders that containers mount\n" },
	{ "broker", broker_command, "broker [--idle SECONDS] [--check] [--prepare]",
	  "Hand the table to programs in containers or under seccomp. Gives up root.\n"
	  "  --idle SECONDS  exit when nobody has asked for so long\n"
	  "  --check       only find out whether a broker is listening\n"
	  "  --prepare     only make the folders that containers mount\n" },
	{ "status", status_command, "status [--json] [-p PID]",
	  "Show what is loaded and who is served. Exits 0 if running, 3 if not.\n"
	  "  -p PID        instead, watch a process and its workers for a second\n" },
	{ "metrics", metrics_command, "metrics",
	  "Print the status and the rates of bypassed calls as Prometheus text.\n" },
	{ "pause", pause_command, "pause PID",
	  "Leave all calls of a running process and its workers to the kernel.\n" },
	{ "resume", resume_command, "resume PID", "Undo a pause.\n" },
	{ "compare", compare_command,
	  "compare [--json] [--rounds N] ([OPTION OF run]... -- CMD... | -p PID)",
	  "Measure CMD, or a running process, with and without, and give a verdict.\n" },
	{ "run", run_command,
	  "run [--io LIST] [--raw] [--hook FILE] [--strict] [--stats] [--] CMD...",
	  "Run CMD with the library preloaded. Needs no privilege.\n"
	  "  --io LIST     also bypass I/O, in these modes:\n"
	  FOR_EACH_MODE(HELP_ROW)
	  "  --raw         instead, patch syscall instructions: in static and Go programs too\n"
	  "  --hook FILE   patch them to call a library of yours; needs no daemon\n"
	  "  --strict      with either, also trap the syscalls that were not patched\n"
	  "  --stats       report the bypassed calls on stderr at exit\n" },
	{ "profile", profile_command,
	  "profile [--json] [-o FILE] [-d SECONDS] ([--sudo-user] -- CMD... | -p PID)",
	  "Rank a program's syscalls and their call sites, and say which mode would help.\n"
	  "  --sudo-user   run CMD as the user who ran sudo, not as root\n" },
	/* clang-format on */
};

void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		exit(-fail("out of memory"));
	return memory;
}

void print_help(void)
{
	puts("Usage: bysyscall [COMMAND] [OPTION]...\n"
	     "Make Linux programs faster by answering system calls from a BPF map.");
	for (size_t i = 0; i < ARRAY_SIZE(subcommands); i++)
		printf("\nbysyscall %s\n  %s", subcommands[i].synopsis, subcommands[i].help);
	puts("\nbysyscall --help | --version\n\nSee bysyscall(8) and libbysyscall(7).");
}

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

	if (fflush(stdout)) {
		fail("cannot write the output: %m");
		return EXIT_FAILURE;
	}
	return status;
}
