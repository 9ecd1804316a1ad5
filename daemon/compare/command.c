// SPDX-License-Identifier: MIT
/* Times one run of a command. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "command.h"
#include "compare.h"

static const struct launch *launch;
static char **arguments, **native_environment;
static bool has_run[SIDES];

int command_prepare(const struct launch *options, char **argv)
{
	size_t count = 0;

	if (dlsym(RTLD_DEFAULT, "bysyscall_version"))
		fail("the library is preloaded already, so both sides have it; take it out of "
		     "LD_PRELOAD or /etc/ld.so.preload");
	while (environ[count])
		count++;
	native_environment =
		memcpy(allocate(count + 1, sizeof(*environ)), environ, count * sizeof(*environ));
	launch = options;
	arguments = argv;
	return launch_prepare(launch, *argv);
}

/* Only each side's first run shows its errors. */
static int execute(enum side side)
{
	const int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	dup2(null, STDIN_FILENO);
	dup2(null, STDOUT_FILENO);
	if (has_run[side])
		dup2(null, STDERR_FILENO);
	if (side == WITH)
		return launch_program(launch, arguments);
	execvpe(*arguments, arguments, native_environment);
	return explain_exec_failure(*arguments);
}

int command_measure(enum side side, struct cost *cost)
{
	struct timespec start, end;
	struct rusage usage;
	pid_t child;
	int status;

	clock_gettime(CLOCK_MONOTONIC, &start);
	child = fork();
	if (!child)
		_exit(execute(side));
	if (child < 0 || wait4(child, &status, 0, &usage) < 0)
		return fail("cannot run '%s': %m", *arguments);
	clock_gettime(CLOCK_MONOTONIC, &end);
	has_run[side] = true;
	if (status)
		return fail(
			"'%s' %s %d %s the library; only a command that succeeds can be compared",
			*arguments, WIFEXITED(status) ? "exited with" : "was killed by signal",
			WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status),
			side == WITH ? "with" : "without");
	cost->wall = seconds_of(end) - seconds_of(start);
	cost->cpu = (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
		    (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
	return 0;
}
