// SPDX-License-Identifier: MIT
/* systemctl reaches systemd where there is no bus, and says itself what has gone wrong. */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "units.h"

/* Returns what it has printed, or NULL after a message. */
static char *run(const char **words)
{
	posix_spawn_file_actions_t actions;
	char *text = NULL;
	int ends[2], status = -1;
	pid_t child;
	FILE *output;

	if (pipe2(ends, O_CLOEXEC) || !(output = fdopen(ends[0], "r")))
		exit(-fail("cannot make a pipe: %m; free some descriptors"));
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	fflush(stdout);
	errno = posix_spawnp(&child, *words, &actions, NULL, (char **)words, environ);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	if (errno) {
		fail("cannot run systemctl: %m; units need systemd, so use 'bysyscall run' and -p");
	} else {
		if (getdelim(&text, &(size_t){ 0 }, '\0', output) < 0) {
			free(text);
			text = text_of("%s", "");
		}
		if (waitpid(child, &status, 0) != child || status)
			fail("'systemctl %s' has failed", words[1]);
	}
	fclose(output);
	if (!status)
		return text;
	free(text);
	return NULL;
}

int systemctl(const char *verb, const struct units *units)
{
	const char *words[MOST_UNITS + 4] = { "systemctl", verb, units ? "--" : NULL };
	char *output;

	if (units && !units->count)
		return 0;
	for (size_t i = 0; units && i < units->count; i++)
		words[3 + i] = units->names[i];
	output = run(words);
	if (!output)
		return -1;
	free(output);
	return 0;
}

char *unit_property(const char *unit, const char *property)
{
	char *text = run((const char *[]){ "systemctl", "show", "--value", "-p", property, "--",
					   unit, NULL });

	if (text && *text)
		text[strlen(text) - 1] = '\0';
	return text;
}

bool unit_property_is(const char *unit, const char *property, const char *value)
{
	char *text = unit_property(unit, property);
	const bool is_so = text && !strcmp(text, value);

	free(text);
	return is_so;
}
