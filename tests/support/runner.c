// SPDX-License-Identifier: MIT
/* Runs each case of a test program under the daemon that it asks for, and prints TAP. */
#include <fnmatch.h>

#include "kernel_features.h"
#include "spy_loader.h"
#include "test.h"

/* Ends a hang. A case can take minutes in a guest on a crowded machine. */
#define TIMEOUT_SECONDS 600

static void die(const char *what)
{
	printf("Bail out! %s: %m\n", what);
	exit(EXIT_FAILURE);
}

static void prepare_daemon(const char *options)
{
	char command[256] = "bysyscall stop >/dev/null";

	if (strcmp(options, STOPPED) != 0)
		snprintf(command, sizeof(command), "bysyscall --hooks $HOOKS %s >/dev/null",
			 options);
	if (system(command))
		die(command);
	/* A case may be in no position to look. */
	if (access("/sys/fs/bpf/bysyscall/on_capable", F_OK))
		unsetenv("LIGHT_HOOKS");
	else
		setenv("LIGHT_HOOKS", "1", 1);
}

/* Returns the wait status. What the case prints is its reason to skip. */
static int run_case(const char *command, char *output, size_t size)
{
	int out = memfd_create("output", 0), status;
	pid_t child = fork();

	if (child < 0 || out < 0)
		die("fork");
	if (!child) {
		setpgid(0, 0);
		dup2(out, STDOUT_FILENO);
		close(out);
		alarm(TIMEOUT_SECONDS);
		execl("/bin/sh", "sh", "-c", command, NULL);
		_exit(EXIT_FAILURE);
	}
	/* Left unreaped, so that its id cannot name another group yet. */
	waitid(P_PID, child, &(siginfo_t){ 0 }, WEXITED | WNOWAIT);
	kill(-child, SIGKILL);
	waitpid(child, &status, 0);
	if (pread(out, output, size - 1, 0) < 0)
		die("pread");
	close(out);
	return status;
}

int main(int argc, char **argv)
{
	FILE *list = argc == 2 ? popen(argv[1], "re") : NULL;
	char line[1024], command[2048];
	int count = 0;

	if (!list)
		die("usage: runner TEST_PROGRAM");
	setlinebuf(stdout);
	if (!spy_load())
		die("cannot load the spy");
	while (fgets(line, sizeof(line), list)) {
		char *rest = line, output[256] = "";
		const char *name = strsep(&rest, "\t");
		const char *options = strsep(&rest, "\t");
		int status;

		if (fnmatch(getenv("CASES") ?: "*", name, 0))
			continue;
		if (strstr(options, "paths") && !kernel_has(FEATURE_PATH_TRACEPOINTS)) {
			printf("ok %d - %s # SKIP the paths group needs Linux 6.14\n", ++count,
			       name);
			continue;
		}
		if (strstr(rest, "--strict") && !ARCH_HAS_STRICT) {
			printf("ok %d - %s # SKIP --strict needs x86-64\n", ++count, name);
			continue;
		}
		prepare_daemon(options);
		snprintf(command, sizeof(command),
			 "exec env LD_PRELOAD=$BUILD/libbysyscall.so %s $WRAPPER %s %s",
			 strsep(&rest, "\n"), argv[1], name);
		status = run_case(command, output, sizeof(output));
		if (status == W_EXITCODE(EXIT_SKIPPED, 0))
			printf("ok %d - %s # SKIP %s\n", ++count, name, output);
		else if (status || *output)
			printf("not ok %d - %s\n# wait status %#x %s\n", ++count, name, status,
			       output);
		else
			printf("ok %d - %s\n", ++count, name);
	}
	printf("1..%d\n", count);
	return pclose(list) ? EXIT_FAILURE : EXIT_SUCCESS;
}
