// SPDX-License-Identifier: MIT
/* How to turn a mode on: a command to paste. */
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "find.h"
#include "json_text.h"
#include "names.h"
#include "target.h"
#include "units/units.h"
#include "variables.h"

#define MOST_PEERS_NAMED 8

static const char plain[] =
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-";

/* For bash. Single quotes cannot carry a control character, or a byte that is not text. */
static void quote(FILE *out, const char *word)
{
	json_object *shown = json_text(word);
	bool is_text = !strcmp(json_object_get_string(shown), word);

	json_object_put(shown);
	if (*word && !word[strspn(word, plain)]) {
		fputs(word, out);
		return;
	}
	fputs(is_text ? "'" : "$'", out);
	for (; *word; word++) {
		if (is_text && *word == '\'')
			fputs("'\\''", out);
		else
			fprintf(out,
				is_text || *word == ' ' || strchr(plain, *word) ? "%c" : "\\x%02x",
				(unsigned char)*word);
	}
	fputc('\'', out);
}

static void print_command(FILE *out, const struct target *target, unsigned int modes, bool is_raw)
{
	if (target->folder) {
		fputs("cd ", out);
		quote(out, target->folder);
		fputs(" && ", out);
	}
	fputs(is_raw  ? "bysyscall run --raw"
	      : modes ? "bysyscall run --io "
		      : "bysyscall run",
	      out);
	fprintf(out, "%s --", modes_text(modes));
	for (char **word = target->words; *word; word++) {
		fputc(' ', out);
		quote(out, *word);
	}
}

static void print_units(FILE *out, const struct target *target, json_object *peers)
{
	struct units units = { 0 };
	char unit[NAME_MAX + 1];

	units_add(&units, target->unit);
	for (size_t i = 0; peers && i < json_object_array_length(peers) && i < MOST_PEERS_NAMED;
	     i++)
		if (service_of((pid_t)json_number(json_object_array_get_idx(peers, i), "pid"),
			       unit))
			units_add(&units, unit);
	for (size_t i = 0; i < units.count; i++) {
		fputc(' ', out);
		quote(out, units.names[i]);
		free(units.names[i]);
	}
}

/* Whether a mode gains is for `tune` to say, so `enable` names none. */
static void print_for_unit(FILE *out, const struct target *target, unsigned int modes,
			   json_object *peers)
{
	if (!target->has_modes || peers || !modes) {
		fputs("sudo bysyscall enable --now", out);
		print_units(out, target, peers);
		fputs(modes ? " && " : "", out);
	}
	if (!modes)
		return;
	fprintf(out, "sudo bysyscall tune --io %s", modes_text(modes));
	print_units(out, target, peers);
}

static void print_for_container(FILE *out, const struct target *target, unsigned int modes)
{
	if (modes & (MODE_READ | MODE_PATHS))
		fprintf(out, "sudo bysyscall --calls +%s && ",
			modes & MODE_READ ? "files" : "paths");
	if (!target->engine) {
		fputs("kubectl apply -f packaging/kubernetes/daemonset.yaml # then see "
		      "containers.md",
		      out);
		return;
	}
	fprintf(out, "sudo %s run --device bysyscall.local/preload=", target->engine);
	fprintf(out, modes ? "io -e " VARIABLE(IO) "=%s" : "default", modes_text(modes));
	fprintf(out, " \"$(sudo %s inspect -f '{{.Config.Image}}' %s)\"", target->engine,
		target->container);
}

/* Nothing, if the next step is to run the program again. */
static void print_next(FILE *out, const struct target *target, unsigned int modes, bool is_raw,
		       json_object *peers)
{
	if (*target->unit && !is_raw)
		print_for_unit(out, target, modes, peers);
	else if (target->has_modes && target->was_running && modes)
		fprintf(out, "sudo bysyscall tune --io %s -p %d", modes_text(modes), *target->pids);
	else if (*target->container)
		print_for_container(out, target, modes);
}

static json_object *drop_in_for(const struct target *target, unsigned int modes)
{
	char library[PATH_MAX], *text;
	json_object *result;

	if (!*target->unit ||
	    find_library(modes ? "libbysyscall-io.so" : "libbysyscall.so", library))
		return NULL;
	text = drop_in_text(library, modes);
	result = json_object_new_string(text);
	free(text);
	return result;
}

void recipe_add(json_object *item, const struct target *target, unsigned int modes, bool is_raw,
		json_object *peers)
{
	/* Advice must not turn off what is on. */
	const unsigned int all = is_raw ? 0 : modes | target->modes;
	char *text = NULL;
	size_t size, split;
	FILE *out = open_memstream(&text, &size);

	print_command(out, target, all, is_raw);
	split = (size_t)ftell(out);
	print_next(out, target, modes, is_raw, peers);
	fclose(out);
	json_add(item, "command", json_object_new_string_len(text, (int)split));
	json_add(item, "next", json_object_new_string(size > split ? text + split : text));
	json_add(item, "lacks_arguments", json_object_new_boolean(target->lacks_arguments));
	json_add(item, "unit", *target->unit ? json_text(target->unit) : NULL);
	json_add(item, "drop_in", is_raw ? NULL : drop_in_for(target, all));
	free(text);
}
