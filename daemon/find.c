// SPDX-License-Identifier: MIT
#include "find.h"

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

	if (!realpath(proc_path(THIS_PROCESS, "exe"), program))
		return fail("cannot find this program: %m; mount /proc");
	*strrchr(program, '/') = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		char resolved[PATH_MAX];

		/* The file's own name stays, since an upgrade replaces what it points to. */
		snprintf(candidate, sizeof(candidate), "%s/%s", program, places[i]);
		if (realpath(candidate, resolved) &&
		    snprintf(found, PATH_MAX, "%s/%s", resolved, name) < PATH_MAX &&
		    !access(found, R_OK))
			return 0;
	}
	return fail("cannot find %s in %s or %s; reinstall bysyscall", name, program, candidate);
}

int find_preload(const char *name, char found[PATH_MAX])
{
	if (find_library(name, found))
		return -1;
	if (strpbrk(found, PRELOAD_SEPARATORS))
		return fail(
			"LD_PRELOAD cannot name '%s'; move it to a path without spaces or colons",
			found);
	return 0;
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
