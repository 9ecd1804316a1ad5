// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"

#define LAST_PID (1 << 22)

int next_option_of(int argc, char **argv, const char *letters, const struct option *options)
{
	const char *word = argv[optind];
	int option = getopt_long(argc, argv, letters, options, NULL);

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

int require_root(const char *subcommand)
{
	if (geteuid())
		return fail("%s needs root; run 'sudo bysyscall %s'", subcommand, subcommand);
	return 0;
}
