// SPDX-License-Identifier: MIT
#include "cgroup.h"

#include <limits.h>
#include <regex.h>
#include <stdio.h>

/* Gives the first group of the pattern, from the first hierarchy whose path matches. */
static bool find_in_path(pid_t pid, const char *pattern, char *name, size_t size)
{
	char line[PATH_MAX];
	regmatch_t matches[2];
	bool is_found = false;
	regex_t compiled;
	FILE *groups;

	if (regcomp(&compiled, pattern, REG_EXTENDED))
		return false;
	snprintf(line, sizeof(line), "/proc/%d/cgroup", pid);
	groups = fopen(line, "re");
	while (groups && !is_found && fgets(line, sizeof(line), groups))
		is_found = !regexec(&compiled, line, 2, matches, 0);
	if (is_found)
		snprintf(name, size, "%.*s", matches[1].rm_eo - matches[1].rm_so,
			 line + matches[1].rm_so);
	if (groups)
		fclose(groups);
	regfree(&compiled);
	return is_found;
}

bool cgroup_unit(pid_t pid, char *name, size_t size)
{
	return find_in_path(pid, "^.*/([^/]+\\.(service|scope))[/\n]", name, size);
}

bool cgroup_container(pid_t pid, char *name, size_t size)
{
	return find_in_path(pid, "[-/:]([0-9a-f]{12})[0-9a-f]{52}[./\n]", name, size);
}
