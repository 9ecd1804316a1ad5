// SPDX-License-Identifier: MIT
#include <stdio.h>

#include "command.h"
#include "names.h"

#define HELP_ROW(name, bit, help) "      " #name "\t" help "\n"

/* clang-format off */
static const char help[] =
	"Usage: bysyscall [COMMAND] [OPTION]...\n"
	"Make Linux programs faster by answering system calls from a BPF map.\n"
	"\nbysyscall [start] [--calls LIST] [--containers N] [--group NAME] [--hooks KIND] [--slots N]\n"
	"  Load the BPF programs, pin them and exit. Other options replace a running daemon,\n"
	"  but a bare 'bysyscall' leaves its options alone.\n"
	"  --calls LIST  groups of calls to answer (default: pid,creds,cputime; files with fentry):\n"
	FOR_EACH_GROUP(HELP_ROW)
	"      all\tevery group that this kernel supports\n"
	"      +LIST or -LIST adds to or takes from the running daemon's groups\n"
	"  --containers N  containers that can be served at once (default: 1024)\n"
	"  --group NAME  serve only the members of this Unix group, and root\n"
	"  --hooks KIND  auto (default), fentry, light or tracepoint\n"
	"  --slots N     threads that can be served at once (default: 66560 or 9216)\n"
	"\nbysyscall stop [--unmount]\n"
	"  Unload everything. Running programs ask the kernel again.\n"
	"  --unmount     also remove the folders that containers mount\n"
	"\nbysyscall broker [--idle SECONDS] [--check] [--prepare]\n"
	"  Hand the table to programs in containers or under seccomp. Gives up root.\n"
	"  --idle SECONDS  exit when nobody has asked for so long\n"
	"  --check       only find out whether a broker is listening\n"
	"  --prepare     only make the folders that containers mount\n"
	"\nbysyscall status [--json] [-p PID]\n"
	"  Show what is loaded and enabled, and who is served. Exits 0 if running, 3 if not.\n"
	"  -p PID        instead, watch a process and its workers for a second\n"
	"\nbysyscall metrics\n"
	"  Print the status and the rates of bypassed calls as Prometheus text.\n"
	"\nbysyscall enable [--io LIST] [--now] UNIT...\n"
	"  Give systemd services the library, and the daemon the groups that their modes need.\n"
	"  --now         restart them, and put everything back unless they are up and served\n"
	"\nbysyscall disable [--now] (UNIT... | --all)\n"
	"  Undo that.\n"
	"\nbysyscall tune [--io LIST] [--json] [--rounds N] (UNIT... | -p PID)\n"
	"  Try modes in a running service, and keep those that gain (default: paths,read).\n"
	"\nbysyscall pause (PID | UNIT... | --all)\n"
	"  Leave all calls of running processes and their workers to the kernel.\n"
	"\nbysyscall resume (PID | UNIT... | --all)\n"
	"  Undo a pause.\n"
	"\nbysyscall compare [--json] [--rounds N] ([OPTION OF run]... -- CMD... | -p PID)\n"
	"  Measure CMD, or a running process, with and without, and give a verdict.\n"
	"\nbysyscall run [--io LIST] [--raw] [--hook FILE] [--strict] [--stats] [--] CMD...\n"
	"  Run CMD with the library preloaded. Needs no privilege.\n"
	"  --io LIST     also bypass I/O, in these modes:\n"
	FOR_EACH_MODE(HELP_ROW)
	"  --raw         instead, patch syscall instructions: in static and Go programs too\n"
	"  --hook FILE   patch them to call a library of yours; needs no daemon\n"
	"  --strict      with either, also trap the syscalls that were not patched\n"
	"  --stats       report the bypassed calls on stderr at exit\n"
	"\nbysyscall profile [--json] [-o FILE] [-d SECONDS] [[--sudo-user] -- CMD... | -p PID]\n"
	"  Rank a program's syscalls and their call sites, and say which mode would help.\n"
	"  With no program, rank all that run on this machine by the CPU that they could save.\n"
	"  --sudo-user   run CMD as the user who ran sudo, not as root\n"
	"\nbysyscall --help | --version\n"
	"\nSee bysyscall(8) and libbysyscall(7).";
/* clang-format on */

void print_help(void)
{
	puts(help);
}
