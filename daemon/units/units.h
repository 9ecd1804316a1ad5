/* SPDX-License-Identifier: MIT */
/* systemd's services, and the files that give them the library. Each int is -1 after a message. */
#ifndef BYSYSCALL_UNITS_H
#define BYSYSCALL_UNITS_H

#include <json.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

#define MOST_UNITS 256

/* Their full names, such as "nginx.service". */
struct units {
	size_t count;
	char *names[MOST_UNITS];
};

/* names.c */
/* Adds the units of a word as typed: "nginx", or "nginx.service,redis". */
void units_parse(struct units *units, const char *word);
void units_add(struct units *units, const char *name);
bool units_have(const struct units *units, const char *name);
/* Puts those that systemd means in place of aliases, and of groups such as postgresql.service. */
int units_resolve(struct units *units);

/* systemctl.c */
/* Such as "restart". @units may be NULL. */
int systemctl(const char *verb, const struct units *units);
/* A line for each of the property's values. The caller frees it. NULL after a message. */
char *unit_property(const char *unit, const char *property);
bool unit_property_is(const char *unit, const char *property, const char *value);

/* edits.c: files change at one stroke, and can be put back. */
/* NULL if it cannot be read. The caller frees it. */
char *file_text(const char *path);
/* With @text NULL, removes the file. */
int edit_file(const char *path, const char *text);
/* Says on standard output what has changed. */
void edits_report(void);
int edits_undo(void);

/* environment.c: the caller frees each result, which is NULL if the variable is not set. */
/* From lines such as NAME=value or NAME = 'value'. */
char *variable_in_file(const char *path, const char *name);
char *variable_in_unit(const char *unit, const char *name, bool *is_from_file);

/* drop_in.c */
/* An array of objects with "unit" and "modes". */
json_object *enabled_units(void);
unsigned int enabled_modes(void);
bool unit_is_enabled(const char *unit);
/* Those that it starts with, whoever has set them. */
unsigned int unit_modes(const char *unit);
/* These need a daemon-reload afterwards. */
int unit_write_files(const char *unit, unsigned int modes);
int unit_remove_files(const char *unit);
/* The drop-in's own text. The caller frees it. */
char *drop_in_text(const char *preload, unsigned int modes);

#endif
