// SPDX-License-Identifier: MIT
/* How to turn a mode on: a command to paste, and a drop-in for a service. */
#include <stdlib.h>
#include <string.h>

#include "find.h"
#include "json_text.h"
#include "names.h"
#include "target.h"
#include "variables.h"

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

static void print_modes(FILE *out, unsigned int modes)
{
	for (int bit = 0; mode_names[bit]; bit++)
		if (modes >> bit & 1)
			fprintf(out, "%s%s", mode_names[bit], modes >> bit > 1 ? "," : "");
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
	print_modes(out, modes);
	fputs(" --", out);
	for (char **word = target->words; *word; word++) {
		fputc(' ', out);
		quote(out, *word);
	}
}

/* As systemd.syntax(7) and the specifiers of systemd.unit(5) require. */
static void print_for_systemd(FILE *out, const char *text)
{
	for (; *text; text++)
		if (*text == '%')
			fputs("%%", out);
		else
			fprintf(out, strchr(plain, *text) ? "%c" : "\\x%02x", (unsigned char)*text);
}

static void print_drop_in(FILE *out, const struct target *target, unsigned int modes)
{
	/* A hardened service has one chance to reach the broker. */
	const char *units = target->is_confined ? "bysyscall.service bysyscall-broker.service"
						: "bysyscall.service";
	char library[PATH_MAX];

	if (find_library(modes ? "libbysyscall-io.so" : "libbysyscall.so", library))
		return;
	fprintf(out, "[Unit]\nWants=%s\nAfter=%s\n", units, units);
	fputs("[Service]\nEnvironment=LD_PRELOAD=", out);
	print_for_systemd(out, library);
	fputs(modes ? " " VARIABLE(IO) "=" : "", out);
	print_modes(out, modes);
	fputc('\n', out);
}

void recipe_add(json_object *item, const struct target *target, unsigned int modes, bool is_raw)
{
	char *text = NULL;
	size_t size, split;
	FILE *out = open_memstream(&text, &size);

	/* Advice must not turn off what is on. */
	modes = is_raw ? 0 : modes | target->modes;
	print_command(out, target, modes, is_raw);
	split = (size_t)ftell(out);
	if (*target->unit && !is_raw)
		print_drop_in(out, target, modes);
	fclose(out);
	json_add(item, "command", json_object_new_string_len(text, (int)split));
	json_add(item, "lacks_arguments", json_object_new_boolean(target->lacks_arguments));
	json_add(item, "unit", *target->unit ? json_text(target->unit) : NULL);
	json_add(item, "drop_in", size > split ? json_object_new_string(text + split) : NULL);
	free(text);
}
