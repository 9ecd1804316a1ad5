// SPDX-License-Identifier: MIT
#include "find.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "command.h"
#include "proc.h"

/* Relative to this program, so that a build folder and a moved installation both work. */
int find_library(const char *name, char found[PATH_MAX])
{
	static const char *const places[] = { ".", LIBDIR_FROM_BINDIR "/bysyscall",
					      LIBDIR_FROM_BINDIR };
	char program[PATH_MAX], candidate[2 * PATH_MAX];
	const char *directory;

	if (!realpath(proc_path(THIS_PROCESS, "exe"), program))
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

const char *find_program(const char *name, char found[PATH_MAX])
{
	const char *path = getenv("PATH") ?: "/bin:/usr/bin";

	while (!strchr(name, '/')) {
		int length = (int)strcspn(path, ":");
		struct stat file;

		snprintf(found, PATH_MAX, "%.*s%s%s", length, path, length ? "/" : "./", name);
		if (!stat(found, &file) && S_ISREG(file.st_mode) && !access(found, X_OK))
			return found;
		if (!path[length])
			break;
		path += length + 1;
	}
	return name;
}
