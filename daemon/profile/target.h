/* SPDX-License-Identifier: MIT */
/* What is profiled, and how to start it again. A survey has many targets. */
#ifndef BYSYSCALL_PROFILE_TARGET_H
#define BYSYSCALL_PROFILE_TARGET_H

#include <json.h>
#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#define CONTAINER_ID_SIZE 16

struct target {
	pid_t *pids; /* those that ran at first; the first stands for them all */
	size_t pid_count;
	char container[CONTAINER_ID_SIZE]; /* its id, or "" */
	const char *engine;		   /* "podman" or "docker", or NULL for a pod */
	char **words;
	char *folder;			 /* where the words must be run, or NULL for here */
	char unit[NAME_MAX + 1];	 /* the service that it is, or "" */
	int root;			 /* see target_root() */
	unsigned int modes, modes_aside; /* those that are on already, and those that cannot be */
	bool has_modes;			 /* in its library */
	bool has_library, was_running, is_surveyed, lacks_arguments;
};

/* target.c */
/* A service that `enable` can reach. */
bool service_of(pid_t pid, char unit[NAME_MAX + 1]);
/* One that we are not in ourselves. */
bool container_of(pid_t pid, char id[CONTAINER_ID_SIZE]);
void target_from_command(struct target *target, char **words);
void target_add_pid(struct target *target, pid_t pid);
void target_from_process(struct target *target, pid_t pid);
/* Finds out the rest from its first process. */
void target_examine(struct target *target);
int target_root(struct target *target);
void target_note_modes(struct target *target, pid_t pid);
/* With O_PATH, as the program would find it. */
int target_open(const struct target *target, const char *path);

/* recipe.c: adds "next", "command" and "drop_in" to an item of advice. @peers need the modes too.
 */
void recipe_add(json_object *item, const struct target *target, unsigned int modes, bool is_raw,
		json_object *peers);

#endif
