// SPDX-License-Identifier: MIT
/*
 * Usage: sweep OPTION PROGRAM LIMIT...
 *
 * Runs limited.c's program under each limit. OPTION and the units are bash's, for ulimit. Prints
 * the limit, wait status and output of each run, and after a "|" what became of the hook:
 * "applied", "reported", "silent", or "none" if the program did not get that far.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct resource {
	char option;
	int number;
	rlim_t unit;
} resources[] = { { 'v', RLIMIT_AS, 1024 },    { 'd', RLIMIT_DATA, 1024 },
		  { 's', RLIMIT_STACK, 1024 }, { 'f', RLIMIT_FSIZE, 1024 },
		  { 'n', RLIMIT_NOFILE, 1 },   { 'u', RLIMIT_NPROC, 1 } };

static void read_all(int fd, char *text, size_t size)
{
	size_t length = 0;

	for (ssize_t got; (got = read(fd, text + length, size - 1 - length)) > 0;)
		length += got;
	text[length] = '\0';
	close(fd);
}

static void run(const struct resource *resource, char *program, const char *limit)
{
	const rlim_t value = strtoul(limit, NULL, 10) * resource->unit;
	char output[256], errors[4096];
	int out[2], error[2], status;
	const char *hook;
	pid_t child;

	if (close(creat("victim", 0644)) || pipe(out) || pipe(error))
		err(EXIT_FAILURE, "cannot prepare a run");
	child = fork();
	if (child < 0)
		err(EXIT_FAILURE, "fork");
	if (!child) {
		dup2(out[1], STDOUT_FILENO);
		dup2(error[1], STDERR_FILENO);
		closefrom(STDERR_FILENO + 1);
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
		if (!setrlimit(resource->number, &(struct rlimit){ value, value }))
			execve(program, (char *[]){ program, NULL }, (char *[]){ NULL });
		_exit(126);
	}
	close(out[1]);
	close(error[1]);
	read_all(error[0], errors, sizeof(errors));
	read_all(out[0], output, sizeof(output));
	waitpid(child, &status, 0);

	if (!access("victim", F_OK))
		hook = *output ? "applied" : "none";
	else
		hook = strstr(errors, "unpatched") ? "reported" : "silent";
	printf("%s %#x %s|%s\n", limit, status, output, hook);
}

int main(int argc, char **argv)
{
	for (size_t i = 0; argc > 3 && i < sizeof(resources) / sizeof(*resources); i++) {
		if (argv[1][0] != '-' || argv[1][1] != resources[i].option)
			continue;
		for (int limit = 3; limit < argc; limit++)
			run(&resources[i], argv[2], argv[limit]);
		return EXIT_SUCCESS;
	}
	errx(EXIT_FAILURE, "usage: sweep OPTION PROGRAM LIMIT...");
}
