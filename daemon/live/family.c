// SPDX-License-Identifier: MIT
/* What /proc says of processes. */
#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "live.h"

static FILE *open_in_proc(pid_t pid, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return fopen(path, "re");
}

json_object *process_name(pid_t pid)
{
	FILE *comm = open_in_proc(pid, "comm");
	size_t length = 0;
	char name[64];

	if (comm) {
		length = fread(name, 1, sizeof(name), comm);
		fclose(comm);
	}
	name[length ? length - 1 : 0] = '\0';
	return json_text(name);
}

long process_field(pid_t pid, const char *label)
{
	FILE *status = open_in_proc(pid, "status");
	char line[256];
	long value = -1;

	while (status && value < 0 && fgets(line, sizeof(line), status))
		if (!strncmp(line, label, strlen(label)))
			value = strtol(line + strlen(label), NULL, 10);
	if (status)
		fclose(status);
	return value;
}

struct link {
	pid_t parent, child;
};

static int is_process(const struct dirent *entry)
{
	const long pid = strtol(entry->d_name, NULL, 10);

	return pid && pid != getpid();
}

pid_t *family_of(pid_t root, size_t *count)
{
	const pid_t leader = root == EVERY_PROCESS ? 0 : (pid_t)process_field(root, "Tgid:");
	struct dirent **entries;
	const int total = leader < 0 ? -1 : scandir("/proc", &entries, is_process, versionsort);
	struct link *links;
	pid_t *family;

	if (total < 0) {
		fail("there is no process %d; 'pgrep -o NAME' finds one by its name", root);
		return NULL;
	}
	links = allocate(total + 1, sizeof(*links));
	family = allocate(total + 1, sizeof(*family));
	for (int i = 0; i < total; i++) {
		links[i].child = (pid_t)strtol(entries[i]->d_name, NULL, 10);
		if (leader)
			links[i].parent = (pid_t)process_field(links[i].child, "PPid:");
		free(entries[i]);
	}
	family[0] = leader;
	*count = 1;
	for (size_t next = 0; next < *count; next++)
		for (struct link *link = links; link < links + total; link++)
			if (link->parent == family[next] && link->child != leader) {
				family[(*count)++] = link->child;
				link->parent = -1;
			}
	/* Every process then counts as a child of 0, which is none. */
	if (!leader)
		memmove(family, family + 1, --*count * sizeof(*family));
	free(links);
	free(entries);
	return family;
}
