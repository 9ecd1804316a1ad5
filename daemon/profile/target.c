// SPDX-License-Identifier: MIT
#include "target.h"
#include "variables.h"

#include <argz.h>
#include <envz.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "command.h"
#include "find.h"
#include "live/live.h"
#include "names.h"

#define MOST_EXAMINED 4

bool service_of(pid_t pid, char unit[NAME_MAX + 1])
{
	return proc_system_unit(pid, unit, NAME_MAX + 1) && strstr(unit, ".service") &&
	       strncmp(unit, "user@", strlen("user@")) != 0;
}

bool container_of(pid_t pid, char id[CONTAINER_ID_SIZE])
{
	char ours[CONTAINER_ID_SIZE] = "";

	if (proc_container(pid, id, CONTAINER_ID_SIZE))
		proc_container(THIS_PROCESS, ours, sizeof(ours));
	else
		*id = '\0';
	if (!strcmp(id, ours))
		*id = '\0';
	return *id;
}

int target_open(const struct target *target, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };

	return (int)syscall(SYS_openat2, target->root, path, &how, sizeof(how));
}

void target_note_modes(struct target *target, pid_t pid)
{
	size_t size;
	const char *text = proc_read(pid, "maps", &size), *list;
	bool has_io = strstr(text, "/libbysyscall-io.so");
	unsigned int modes = 0, ready;

	target->has_library |= has_io || strstr(text, "/libbysyscall.so");
	text = proc_read(pid, "environ", &size);
	list = envz_get(text, size + 1, VARIABLE(IO));
	if (has_io && list && !names_parse(mode_names, list, &modes))
		target->modes |= modes;
	/* A process title may have overwritten the environment. */
	target->has_modes |= process_modes(pid, &modes, &ready);
	target->modes |= modes;
	/* While it starts, none is ready yet. */
	if (ready)
		target->modes_aside = ALL_MODES & ~ready;
}

void target_from_command(struct target *target, char **words)
{
	target->root = open("/", O_PATH | O_CLOEXEC);
	target->words = words;
}

static bool is_same_file(int folder, const char *path, const struct stat *wanted)
{
	struct stat file;

	return !fstatat(folder, path, &file, 0) && file.st_dev == wanted->st_dev &&
	       file.st_ino == wanted->st_ino;
}

static bool is_found_by_shell(const char *name, int folder, const struct stat *program)
{
	char found[PATH_MAX];

	return strchr(name, '/') ? is_same_file(folder, name, program)
				 : find_program(name, found) == found &&
					   is_same_file(AT_FDCWD, found, program);
}

/* A title is written over the arguments, and what is left of them is padded. */
static void find_words(struct target *target, pid_t pid, int folder)
{
	char *program = proc_link(pid, "exe"), *copy;
	size_t size;
	const char *text = proc_read(pid, "cmdline", &size);
	bool is_whole = size > 1 && !text[size - 1] &&
			(size < 4 || memcmp(text + size - 4, "\0\0\0", 4) != 0);
	struct stat file = { 0 };

	stat(program, &file);
	target->words = allocate(argz_count(text, size) + 2, sizeof(char *));
	if (is_whole && (is_found_by_shell(text, folder, &file) ||
			 !strcmp(basename(text), basename(program)))) {
		copy = memcpy(allocate(size, 1), text, size);
		argz_extract(copy, size, target->words);
	} else {
		target->lacks_arguments = true;
	}
	if (target->lacks_arguments || !is_found_by_shell(text, folder, &file))
		target->words[0] = program;
	else
		free(program);
}

static bool needs_folder(char **words, int folder)
{
	struct stat here;

	if (!stat(".", &here) && is_same_file(folder, ".", &here))
		return false;
	for (; *words; words++)
		if (**words != '/' && !faccessat(folder, *words, F_OK, 0))
			return true;
	return false;
}

/* A job of cron or sshd is in that service's cgroup too, but is another program. */
static void find_unit(struct target *target, pid_t pid)
{
	char unit[sizeof(target->unit)], parents[sizeof(unit)];

	if (!service_of(pid, unit))
		return;
	for (pid_t up = pid; (up = (pid_t)proc_field(up, "PPid")) > 0 && service_of(up, parents) &&
			     !strcmp(parents, unit);)
		if (!proc_runs_same_file(pid, up))
			return;
	strcpy(target->unit, unit);
}

static const char *engine_of(pid_t pid)
{
	const char *text = proc_read(pid, "cgroup", &(size_t){ 0 });

	return strstr(text, "kubepods") ? NULL : strstr(text, "libpod") ? "podman" : "docker";
}

void target_add_pid(struct target *target, pid_t pid)
{
	target->pids = reallocarray(target->pids, ++target->pid_count, sizeof(pid));
	if (!target->pids)
		exit(-fail("out of memory"));
	target->pids[target->pid_count - 1] = pid;
}

/* Not until it is needed, since a survey has thousands. */
int target_root(struct target *target)
{
	if (!target->root)
		target->root = open(proc_path(*target->pids, "root"), O_PATH | O_CLOEXEC);
	return target->root;
}

void target_examine(struct target *target)
{
	const pid_t pid = *target->pids;
	int folder = open(proc_path(pid, "cwd"), O_PATH | O_CLOEXEC);

	target->was_running = true;
	target_root(target);
	for (size_t i = 0; i < target->pid_count && i < MOST_EXAMINED; i++)
		target_note_modes(target, target->pids[i]);
	find_words(target, pid, folder);
	if (needs_folder(target->words, folder))
		target->folder = proc_link(pid, "cwd");
	if (container_of(pid, target->container))
		target->engine = engine_of(pid);
	else if (!*target->unit)
		find_unit(target, pid);
	close(folder);
}

void target_from_process(struct target *target, pid_t pid)
{
	target_add_pid(target, pid);
	target_examine(target);
}
