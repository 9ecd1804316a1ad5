/* SPDX-License-Identifier: MIT */
/* The program that is profiled, and how to start it again. */
#ifndef BYSYSCALL_PROFILE_TARGET_H
#define BYSYSCALL_PROFILE_TARGET_H

#include <json.h>
#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

struct target {
	char **words;
	char *folder;		 /* where the words must be run, or NULL for here */
	char unit[NAME_MAX + 1]; /* the service that it is, or "" */
	int root;
	unsigned int modes; /* those that are on already */
	bool has_library, is_confined, was_running, lacks_arguments;
};

/* target.c */
void target_from_command(struct target *target, char **words);
void target_from_process(struct target *target, pid_t pid);
void target_note_modes(struct target *target, pid_t pid);
/* With O_PATH, as the program would find it. */
int target_open(const struct target *target, const char *path);

/* recipe.c: adds "command" and "drop_in" to an item of advice. */
void recipe_add(json_object *item, const struct target *target, unsigned int modes, bool is_raw);

#endif
