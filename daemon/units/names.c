// SPDX-License-Identifier: MIT
/* From the names that an operator types to the services that systemd runs. */
#include <string.h>

#include "command.h"
#include "names.h"
#include "units.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789:_.@\\-"
#define SUFFIX ".service"
#define LONGEST_NAME 200 /* our files add to it */

bool units_have(const struct units *units, const char *name)
{
	for (size_t i = 0; i < units->count; i++)
		if (!strcmp(units->names[i], name))
			return true;
	return false;
}

void units_add(struct units *units, const char *name)
{
	if (units_have(units, name))
		return;
	if (units->count == MOST_UNITS)
		usage_error("name at most %d units at once", MOST_UNITS);
	units->names[units->count++] = text_of("%s", name);
}

static bool ends_with(const char *name, const char *end)
{
	return strlen(name) > strlen(end) && !strcmp(name + strlen(name) - strlen(end), end);
}

void units_parse(struct units *units, const char *word)
{
	char *copy = text_of("%s", word), *rest = copy, *name;

	while ((name = strtok_r(rest, NAME_SEPARATORS, &rest))) {
		const bool is_whole = ends_with(name, SUFFIX) || ends_with(name, ".scope");

		if (name[strspn(name, NAME_LETTERS)] || strlen(name) > LONGEST_NAME)
			usage_error("'%s' is not the name of a unit", name);
		name = text_of("%s%s", name, is_whole ? "" : SUFFIX);
		if (ends_with(name, "@" SUFFIX))
			usage_error("%s is a template; name one of its instances", name);
		units_add(units, name);
		free(name);
	}
	free(copy);
}

/* Debian's postgresql.service runs nothing itself, and its instances are part of it. */
static bool add_instances(struct units *units, const char *id)
{
	const size_t length = strlen(id) - strlen(SUFFIX);
	char *parts = unit_property(id, "ConsistsOf"), *rest = parts, *part;
	bool has_any = false;

	while (parts && (part = strtok_r(rest, NAME_SEPARATORS, &rest)))
		if (!strncmp(part, id, length) && part[length] == '@' && ends_with(part, SUFFIX)) {
			units_add(units, part);
			has_any = true;
		}
	free(parts);
	return has_any;
}

static int resolve(struct units *units, const char *name)
{
	char *id = unit_property(name, "Id");
	int error = id ? 0 : -1;

	if (id && (!ends_with(id, SUFFIX) || !unit_property_is(id, "LoadState", "loaded")))
		error = fail(
			"there is no service %s, or it is masked; 'systemctl list-unit-files -t "
			"service' lists them",
			name);
	else if (id && !(unit_property_is(id, "Type", "oneshot") && add_instances(units, id)))
		units_add(units, id);
	free(id);
	return error;
}

int units_resolve(struct units *units)
{
	const struct units typed = *units;
	int error = 0;

	units->count = 0;
	for (size_t i = 0; i < typed.count; i++) {
		error = error ?: resolve(units, typed.names[i]);
		free(typed.names[i]);
	}
	return error;
}
