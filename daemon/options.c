// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "names.h"

#define LAST_PID (1 << 22)

int next_option_of(int argc, char **argv, const char *letters, const struct option *options)
{
	int first = optind, option;
	const char *word;

	/* Without a plus, options may follow operands. */
	while (*letters != '+' && first < argc && *argv[first] != '-')
		first++;
	word = argv[first];
	option = getopt_long(argc, argv, letters, options, NULL);

	switch (option) {
	case 'h':
		print_help();
		exit(EXIT_SUCCESS);
	case 'V':
		puts("bysyscall " BYSYSCALL_VERSION);
		exit(EXIT_SUCCESS);
	case ':':
		usage_error("option '%s' needs a value", word);
	case '?':
		usage_error("unknown option '%s'", word);
	default:
		return option;
	}
}

void expect_no_operands(int argc, char **argv)
{
	if (optind < argc)
		usage_error("unexpected argument '%s'", argv[optind]);
}

unsigned long parse_number(const char *option, const char *text, unsigned long most)
{
	char *end;
	long number = strtol(text, &end, 10);

	if (end[strspn(end, " \t\r\n")] || number < 1 || (unsigned long)number > most)
		usage_error("%s takes a whole number from 1 to %lu, not '%s'", option, most, text);
	return number;
}

pid_t parse_pid(const char *text)
{
	return (pid_t)parse_number("a process id", text, LAST_PID);
}

unsigned int parse_modes(int argc, char **argv, bool may_be_none)
{
	unsigned int all = 0, modes;

	if (may_be_none && !names_parse((const char *const[]){ "none", NULL }, optarg, &modes) &&
	    modes)
		return 0;
	for (const char *list = optarg;; list = argv[optind++]) {
		const char *unknown = names_parse(mode_names, list, &modes);

		if (unknown || !modes)
			usage_error("--io has no mode '%s'; choose from" FOR_EACH_MODE(SPACED_NAME),
				    unknown ?: list);
		all |= modes;
		/* Unquoted, "coalesce, batch" arrives as two words. */
		if (list[strlen(list) - 1] != ',' || optind == argc ||
		    names_parse(mode_names, argv[optind], &modes))
			return all;
	}
}

const char *modes_text(unsigned int modes)
{
	static char list[sizeof(FOR_EACH_MODE(SPACED_NAME))];

	*list = '\0';
	for (int bit = 0; mode_names[bit]; bit++)
		if (modes & 1U << bit)
			strcat(strcat(list, *list ? "," : ""), mode_names[bit]);
	return list;
}

const char *mode_catch(unsigned int mode)
{
#define HELP_OF(name, bit, help) [bit##_INDEX] = (help),
	static const char *const helps[] = { FOR_EACH_MODE(HELP_OF) };
	const char *second_line = strrchr(helps[__builtin_ctz(mode)], '\t');

	return second_line ? second_line + 1 : NULL;
}

int require_root(const char *subcommand)
{
	if (geteuid())
		return fail("%s needs root; run 'sudo bysyscall %s'", subcommand, subcommand);
	return 0;
}
