// SPDX-License-Identifier: MIT
/*
 * The files that give a service the library. Its drop-in is also the only record that it is
 * enabled, and of its modes. Some services need a second file to keep their environment.
 */
#include <glob.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "find.h"
#include "json_text.h"
#include "names.h"
#include "units.h"
#include "variables.h"

#define UNITS_DIR "/etc/systemd/system/"
/* After the operator's own override.conf, whose LD_PRELOAD ours includes. */
#define DROP_IN ".d/zz-bysyscall.conf"
#define VARIABLES ".d/zz-bysyscall.env"
#define MODES_LINE "\nEnvironment=" VARIABLE(IO) "="
#define HEADING "# Written by 'bysyscall enable', and removed by 'bysyscall disable'.\n"
#define OUR_LINE " # by 'bysyscall enable'\n"

/* Debian's, and Red Hat's. nginx.conf includes each one's files at its top level. */
static const char *const nginx_folders[] = { "/etc/nginx/modules-enabled",
					     "/usr/share/nginx/modules" };

static const char *path_of(const char *unit, const char *file)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), UNITS_DIR "%s%s", unit, file);
	return path;
}

/* pg_ctlcluster starts postgresql@15-main with only this file's variables. NULL for other units. */
static const char *clusters_environment(const char *unit)
{
	static char path[PATH_MAX];
	char version[16], name[NAME_MAX + 1];

	if (sscanf(unit, "postgresql@%15[0-9.]-%255s", version, name) != 2)
		return NULL;
	snprintf(path, sizeof(path), "/etc/postgresql/%s/%.*s/environment", version,
		 (int)(strrchr(name, '.') - name), name);
	return access(path, F_OK) ? NULL : path;
}

static unsigned int recorded_modes(const char *path)
{
	char *text = file_text(path), *list = text ? strstr(text, MODES_LINE) : NULL;
	unsigned int modes = 0;

	if (list) {
		list += strlen(MODES_LINE);
		names_parse(mode_names, strsep(&list, "\n"), &modes);
	}
	free(text);
	return modes;
}

/* Returns the modes of them all. @list may be NULL. */
static unsigned int list_enabled(json_object *list)
{
	unsigned int all = 0;
	glob_t files;

	if (glob(UNITS_DIR "*.service" DROP_IN, 0, NULL, &files))
		return 0;
	for (char **path = files.gl_pathv; *path; path++) {
		const unsigned int modes = recorded_modes(*path);
		json_object *item = list ? json_append_object(list) : NULL;

		all |= modes;
		if (!item)
			continue;
		(*path)[strlen(*path) - strlen(DROP_IN)] = '\0';
		json_add(item, "unit", json_text(*path + strlen(UNITS_DIR)));
		json_add(item, "modes", json_names(mode_names, modes));
	}
	globfree(&files);
	return all;
}

json_object *enabled_units(void)
{
	json_object *list = json_object_new_array();

	list_enabled(list);
	return list;
}

unsigned int enabled_modes(void)
{
	return list_enabled(NULL);
}

bool unit_is_enabled(const char *unit)
{
	return !access(path_of(unit, DROP_IN), F_OK);
}

static char *variable_of(const char *unit, const char *name, bool *is_from_file)
{
	const char *file = clusters_environment(unit);

	return file ? variable_in_file(file, name) : variable_in_unit(unit, name, is_from_file);
}

unsigned int unit_modes(const char *unit)
{
	unsigned int modes = 0;
	char *list;

	if (unit_is_enabled(unit))
		return recorded_modes(path_of(unit, DROP_IN));
	list = variable_of(unit, VARIABLE(IO), &(bool){ false });
	names_parse(mode_names, list ?: "", &modes);
	free(list);
	return modes;
}

char *drop_in_text(const char *preload, unsigned int modes)
{
	static const char units[] = "bysyscall.service bysyscall-broker.service";
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	/* A hardened service has one chance to reach the broker. */
	fprintf(out, "[Unit]\nWants=%s\nAfter=%s\n[Service]\nEnvironment=LD_PRELOAD=", units,
		units);
	/* As systemd.syntax(7) and the specifiers of systemd.unit(5) require. */
	for (const unsigned char *next = (const void *)preload; *next; next++)
		fprintf(out,
			*next == '%'						? "%%%c"
			: *next <= ' ' || *next > '~' || strchr("\"'\\", *next) ? "\\x%02x"
										: "%c",
			*next);
	fprintf(out, MODES_LINE "%s\n", modes_text(modes));
	fclose(out);
	return text;
}

/* Ours goes last, because sanitizers insist on being first, and replaces any other of ours. */
static char *with_library(char *present, const char *library)
{
	char *text, *item;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	while (present && (item = strtok_r(present, PRELOAD_SEPARATORS, &present)))
		if (strncmp(basename(item), "libbysyscall", strlen("libbysyscall")) != 0)
			fprintf(out, "%s:", item);
	fputs(library, out);
	fclose(out);
	return text;
}

/* Leaves the file with @lines in place of those that we have added before. */
static int edit_our_lines(const char *path, const char *lines)
{
	char *old = file_text(path), *rest = old, *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	int error;

	/* Later lines override earlier ones. */
	for (size_t length; rest && *rest; rest += length) {
		length = strcspn(rest, "\n");
		length += !!rest[length];
		if (!memmem(rest, length, OUR_LINE, strlen(OUR_LINE)))
			fprintf(out, "%.*s%s", (int)length, rest,
				*lines && rest[length - 1] != '\n' ? "\n" : "");
	}
	fputs(lines, out);
	fclose(out);
	error = edit_file(path, text);
	free(text);
	free(old);
	return error;
}

/* nginx clears its environment when it upgrades its binary. */
static int edit_nginx(const char *unit, bool is_wanted)
{
	int error = 0;

	for (size_t i = 0; i < ARRAY_SIZE(nginx_folders); i++) {
		char *path = text_of("%s/bysyscall-%s.conf", nginx_folders[i], unit);
		const bool is_here = is_wanted && !access(nginx_folders[i], F_OK);

		error |= edit_file(
			path, is_here ? HEADING "env LD_PRELOAD;\nenv " VARIABLE(IO) ";\n" : NULL);
		is_wanted &= !is_here;
		free(path);
	}
	return error;
}

static bool runs_nginx(const char *unit)
{
	char *command = unit_property(unit, "ExecStart");
	const bool is_so = command && strstr(command, "/nginx ; argv[]=");

	free(command);
	return is_so;
}

static int write_files(const char *unit, const char *preload, unsigned int modes, bool needs_file)
{
	const char *cluster = clusters_environment(unit), *end = cluster ? OUR_LINE : "\n";
	char *lines = text_of("LD_PRELOAD='%s'%s" VARIABLE(IO) "='%s'%s", preload, end,
			      modes_text(modes), end);
	char *settings = drop_in_text(preload, modes);
	char *text = needs_file ? text_of(HEADING "%sEnvironmentFile=%s\n", settings,
					  path_of(unit, VARIABLES))
				: text_of(HEADING "%s", settings);
	int error;

	if ((cluster || needs_file) && strpbrk(preload, "'\\\n"))
		error = fail("the LD_PRELOAD of %s has a quote or a backslash; rename that library",
			     unit);
	else
		error = edit_file(path_of(unit, VARIABLES), needs_file ? lines : NULL) ?:
			edit_file(path_of(unit, DROP_IN), text) ?:
			(cluster ? edit_our_lines(cluster, lines) : edit_nginx(unit, runs_nginx(unit)));
	free(text);
	free(settings);
	free(lines);
	return error;
}

int unit_write_files(const char *unit, unsigned int modes)
{
	char library[PATH_MAX], *present, *preload;
	bool needs_file = false;
	int error;

	if (find_preload("libbysyscall-io.so", library))
		return -1;
	free(variable_of(unit, VARIABLE(IO), &needs_file));
	present = variable_of(unit, "LD_PRELOAD", &needs_file);
	preload = with_library(present, library);
	error = write_files(unit, preload, modes, needs_file);
	free(preload);
	free(present);
	return error;
}

/* The drop-in goes last, so that whatever is left is still listed. */
int unit_remove_files(const char *unit)
{
	const char *cluster = clusters_environment(unit);

	return (cluster ? edit_our_lines(cluster, "") : edit_nginx(unit, false)) ?:
	       edit_file(path_of(unit, VARIABLES), NULL) ?: edit_file(path_of(unit, DROP_IN), NULL);
}
