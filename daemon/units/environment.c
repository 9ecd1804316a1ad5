// SPDX-License-Identifier: MIT
/* The variables that a service is given already. */
#include <glob.h>
#include <string.h>

#include "command.h"
#include "units.h"

#define BLANKS " \t\r"

static void take(char **value, char *newer)
{
	if (!newer)
		return;
	free(*value);
	*value = newer;
}

static char *variable_in_line(const char *line, const char *name)
{
	size_t length;

	line += strspn(line, BLANKS);
	if (strncmp(line, name, strlen(name)) != 0)
		return NULL;
	line += strlen(name) + strspn(line + strlen(name), BLANKS);
	if (*line != '=')
		return NULL;
	line += 1 + strspn(line + 1, BLANKS);
	if (*line == '"' || *line == '\'')
		return strndup(line + 1, strchrnul(line + 1, *line) - line - 1);
	for (length = strcspn(line, "#"); length && strchr(BLANKS, line[length - 1]);)
		length--;
	return strndup(line, length);
}

char *variable_in_file(const char *path, const char *name)
{
	char *text = file_text(path), *rest = text, *value = NULL;

	while (rest)
		take(&value, variable_in_line(strsep(&rest, "\n"), name));
	free(text);
	return value;
}

/* As systemctl shows them: between spaces, and if need be in double quotes with backslashes. */
static char *next_word(char **rest)
{
	char *word = *rest, *from = word, *to = word;
	bool is_quoted = false;

	for (; *from && (is_quoted || *from != ' '); from++) {
		if (*from == '"')
			is_quoted = !is_quoted;
		else
			*to++ = *from == '\\' && is_quoted && from[1] ? *++from : *from;
	}
	*rest = *from ? from + 1 : NULL;
	*to = '\0';
	return word;
}

/* Each line is a pattern, and then "(ignore_errors=yes)". */
static char *variable_in_files(char *patterns, const char *name)
{
	char *value = NULL;

	while (patterns && *patterns) {
		char *pattern = strsep(&patterns, "\n");
		glob_t files;

		*(strrchr(pattern, ' ') ?: pattern) = '\0';
		if (glob(pattern, 0, NULL, &files))
			continue;
		for (size_t i = 0; i < files.gl_pathc; i++)
			take(&value, variable_in_file(files.gl_pathv[i], name));
		globfree(&files);
	}
	return value;
}

/* Whatever their order in the unit, files override Environment=. */
char *variable_in_unit(const char *unit, const char *name, bool *is_from_file)
{
	char *files = unit_property(unit, "EnvironmentFiles");
	char *words = unit_property(unit, "Environment");
	char *value = variable_in_files(files, name);

	*is_from_file |= !!value;
	for (char *rest = words; rest && !value;) {
		const char *word = next_word(&rest);

		if (!strncmp(word, name, strlen(name)) && word[strlen(name)] == '=')
			value = text_of("%s", word + strlen(name) + 1);
	}
	free(files);
	free(words);
	return value;
}
