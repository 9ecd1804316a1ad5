// SPDX-License-Identifier: MIT
#include "proc.h"

#include <dirent.h>
#include <limits.h>
#include <mntent.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "command.h"

#define LONGEST_FILE (2 << 20)
#define PF_FORKNOEXEC 0x40

const char *proc_path(pid_t pid, const char *name)
{
	static char path[64];

	if (pid == THIS_PROCESS)
		snprintf(path, sizeof(path), "/proc/self/%s", name);
	else
		snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return path;
}

FILE *proc_open(pid_t pid, const char *name)
{
	return fopen(proc_path(pid, name), "re");
}

static char *read_file(const char *path, size_t *size)
{
	static char text[LONGEST_FILE + 1];
	FILE *file = fopen(path, "re");

	*size = file ? fread(text, 1, LONGEST_FILE, file) : 0;
	text[*size] = '\0';
	if (file)
		fclose(file);
	return text;
}

const char *proc_read(pid_t pid, const char *name, size_t *size)
{
	return read_file(proc_path(pid, name), size);
}

const char *proc_name(pid_t pid)
{
	size_t size;
	char *name = read_file(proc_path(pid, "comm"), &size);

	name[size ? size - 1 : 0] = '\0';
	return name;
}

char *proc_link(pid_t pid, const char *name)
{
	char *text = allocate(PATH_MAX, 1), *deleted;

	if (readlink(proc_path(pid, name), text, PATH_MAX - 1) < 0)
		return text;
	/* After an upgrade, the name is still the one to run. */
	deleted = strrchr(text, ' ');
	if (deleted && !strcmp(deleted, " (deleted)"))
		*deleted = '\0';
	return text;
}

long proc_field(pid_t pid, const char *label)
{
	char start[32];
	const int length = snprintf(start, sizeof(start), "\n%s:", label);
	const char *line = strstr(proc_read(pid, "status", &(size_t){ 0 }), start);

	return line ? strtol(line + length, NULL, 10) : -1;
}

struct link {
	pid_t parent, child;
};

static int is_process(const struct dirent *entry)
{
	const long pid = strtol(entry->d_name, NULL, 10);

	return pid && pid != getpid();
}

pid_t *proc_tree(pid_t root, size_t *count)
{
	const pid_t leader = root == EVERY_PROCESS ? 0 : (pid_t)proc_field(root, "Tgid");
	struct dirent **entries;
	const int total = leader < 0 ? -1 : scandir("/proc", &entries, is_process, versionsort);
	struct link *links;
	pid_t *tree;

	if (total < 0) {
		fail("there is no process %d; 'pgrep -o NAME' finds one by its name", root);
		return NULL;
	}
	links = allocate(total + 1, sizeof(*links));
	tree = allocate(total + 1, sizeof(*tree));
	for (int i = 0; i < total; i++) {
		links[i].child = (pid_t)strtol(entries[i]->d_name, NULL, 10);
		if (leader)
			links[i].parent = (pid_t)proc_field(links[i].child, "PPid");
		free(entries[i]);
	}
	tree[0] = leader;
	*count = 1;
	for (size_t next = 0; next < *count; next++)
		for (struct link *link = links; link < links + total; link++)
			if (link->parent == tree[next] && link->child != leader) {
				tree[(*count)++] = link->child;
				link->parent = -1;
			}
	/* Every process then counts as a child of 0, which is none. */
	if (!leader)
		memmove(tree, tree + 1, --*count * sizeof(*tree));
	free(links);
	free(entries);
	return tree;
}

pid_t proc_live_thread(pid_t pid)
{
	const struct dirent *entry;
	pid_t found = 0;
	DIR *threads;

	if (proc_field(pid, "VmSize") >= 0)
		return pid;
	threads = opendir(proc_path(pid, "task"));
	while (threads && !found && (entry = readdir(threads))) {
		const pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);

		found = proc_field(thread, "VmSize") >= 0 ? thread : 0;
	}
	if (threads)
		closedir(threads);
	return found;
}

bool proc_is_fork(pid_t pid)
{
	const char *after_name = strrchr(proc_read(pid, "stat", &(size_t){ 0 }), ')');
	unsigned int flags;

	return after_name && sscanf(after_name, ") %*c %*d %*d %*d %*d %*d %u", &flags) == 1 &&
	       (flags & PF_FORKNOEXEC);
}

bool proc_runs_same_file(pid_t first, pid_t second)
{
	struct stat a, b;

	return !stat(proc_path(first, "exe"), &a) && !stat(proc_path(second, "exe"), &b) &&
	       a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

bool proc_has_thread(pid_t pid, const char *name)
{
	DIR *threads = opendir(proc_path(pid, "task"));
	const struct dirent *entry;
	bool is_found = false;

	while (threads && !is_found && (entry = readdir(threads)))
		is_found = !strcmp(proc_name((pid_t)strtol(entry->d_name, NULL, 10)), name);
	if (threads)
		closedir(threads);
	return is_found;
}

struct pattern {
	const char *text;
	bool is_compiled;
	regex_t compiled;
};

/* Gives the second group of the pattern, from the first hierarchy whose path matches. */
static bool find_in_cgroup(pid_t pid, struct pattern *pattern, char *name, size_t size)
{
	const char *text = proc_read(pid, "cgroup", &(size_t){ 0 });
	regmatch_t matches[3];
	bool is_found;

	/* Once, since to compile takes longer than all else that is done for a process. */
	if (!pattern->is_compiled)
		pattern->is_compiled =
			!regcomp(&pattern->compiled, pattern->text, REG_EXTENDED | REG_NEWLINE);
	is_found = pattern->is_compiled && !regexec(&pattern->compiled, text, 3, matches, 0);
	if (is_found)
		snprintf(name, size, "%.*s", matches[2].rm_eo - matches[2].rm_so,
			 text + matches[2].rm_so);
	return is_found;
}

bool proc_unit(pid_t pid, char *name, size_t size)
{
	static struct pattern pattern = { .text = "^(.*)/([^/]+\\.(service|scope))(/|$)" };

	return find_in_cgroup(pid, &pattern, name, size);
}

/* From the root, since a container may have a systemd of its own. */
bool proc_system_unit(pid_t pid, char *name, size_t size)
{
	static struct pattern pattern = {
		.text = "^[^:]*:[^:]*:(/[^/]+\\.slice)+/([^/]+\\.(service|scope))(/|$)"
	};

	return find_in_cgroup(pid, &pattern, name, size);
}

bool proc_container(pid_t pid, char *name, size_t size)
{
	static struct pattern pattern = { .text = "([-/:])([0-9a-f]{12})[0-9a-f]{52}([./]|$)" };

	return find_in_cgroup(pid, &pattern, name, size);
}

bool proc_hides_processes(pid_t pid, gid_t gid)
{
	FILE *mounts = proc_open(pid, "mounts");
	bool hides = false;

	/* The last mount covers the others. */
	for (const struct mntent *mount; mounts && (mount = getmntent(mounts));) {
		const char *exempt = hasmntopt(mount, "gid");

		if (!strcmp(mount->mnt_dir, "/proc"))
			hides = hasmntopt(mount, "hidepid") &&
				!(exempt && strtoul(exempt + strlen("gid="), NULL, 10) == gid);
	}
	if (mounts)
		fclose(mounts);
	return hides;
}

long proc_sysctl(const char *name)
{
	char path[PATH_MAX];
	const char *text;
	size_t size;

	snprintf(path, sizeof(path), "/proc/sys/%s", name);
	text = read_file(path, &size);
	return size ? strtol(text, NULL, 10) : -1;
}
