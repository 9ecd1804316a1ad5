/* SPDX-License-Identifier: MIT */
/* What every subcommand uses. */
#ifndef BYSYSCALL_COMMAND_H
#define BYSYSCALL_COMMAND_H

#include <getopt.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/types.h>
#include <time.h>

#include "messages.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* After EXIT_SUCCESS and EXIT_FAILURE. The last two are the shell's. */
enum {
	EXIT_USAGE = 2,
	EXIT_NOT_RUNNING = 3,
	EXIT_CANNOT_EXECUTE = 126,
	EXIT_NOT_FOUND = 127,
};

/* Each returns the exit status. argv[0] is the subcommand's name. */
int start_command(int argc, char **argv);
int stop_command(int argc, char **argv);
int status_command(int argc, char **argv);
int broker_command(int argc, char **argv);
int run_command(int argc, char **argv);
int profile_command(int argc, char **argv);
int metrics_command(int argc, char **argv);
int compare_command(int argc, char **argv);
int tune_command(int argc, char **argv);
int enable_command(int argc, char **argv);
int disable_command(int argc, char **argv);
int pause_command(int argc, char **argv);
int resume_command(int argc, char **argv);

/* run.c: says why, from errno, and returns the exit status. */
int explain_exec_failure(const char *program);

/* preflight.c: as an ordinary user, or a container, can tell. */
bool daemon_is_visible(void);

/* help.c */
void print_help(void);

static inline double seconds_of(struct timespec time)
{
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static inline double seconds_now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return seconds_of(time);
}

/* For a command that holds one for each process. */
static inline void allow_many_descriptors(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

/* detach.c: runs @work in a child that no signal to us or our terminal stops. Returns its result.
 */
int run_detached(int (*work)(void *argument), void *argument);
/* The same, but it begins when this process and its detached children have ended, or at settle. */
int run_at_end(int (*work)(void *unused));
void settle_ends(void);

/* options.c */
#define COMMON_OPTIONS                                                             \
	{ "help", no_argument, NULL, 'h' }, { "version", no_argument, NULL, 'V' }, \
	{                                                                          \
		0                                                                  \
	}

/* getopt_long(), which itself deals with --help, --version and mistakes, by exiting. */
int next_option_of(int argc, char **argv, const char *letters, const struct option *options);
#define next_option(argc, argv, options) next_option_of(argc, argv, "+:hV", options)
void expect_no_operands(int argc, char **argv);
unsigned long parse_number(const char *option, const char *text, unsigned long most);
pid_t parse_pid(const char *text);
/* The value of --io, from optarg. "none" gives zero, if it @may_be_none. */
unsigned int parse_modes(int argc, char **argv, bool may_be_none);
/* With commas. It lasts until the next call. */
const char *modes_text(unsigned int modes);
/* What a mode gives up, in one line. NULL if its results are exact. */
const char *mode_catch(unsigned int mode);
/* Returns -1 after a message. */
int require_root(const char *subcommand);

#endif
