// SPDX-License-Identifier: MIT
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "command.h"
#include "instance.h"
#include "names.h"

/* Room for one process of 65,536 threads, beside the rest of the machine. */
#define DEFAULT_SLOTS (65536 + CHUNK_SLOTS)

static char *trim(char *text)
{
	size_t length;

	text += strspn(text, NAME_SEPARATORS);
	for (length = strlen(text); length && strchr(NAME_SEPARATORS, text[length - 1]); length--)
		text[length - 1] = '\0';
	return text;
}

static unsigned int parse_calls(const char *list)
{
	unsigned int groups;
	const char *unknown = names_parse(group_names, list, &groups);

	if (unknown)
		usage_error("--calls has no group '%.*s'; choose from" FOR_EACH_GROUP(SPACED_NAME),
			    (int)strcspn(unknown, NAME_SEPARATORS), unknown);
	if (!groups)
		usage_error("--calls needs at least one group");
	return groups;
}

static gid_t parse_unix_group(const char *name)
{
	const struct group *group = getgrnam(name);

	if (group)
		return group->gr_gid;
	if (*name && !name[strspn(name, "0123456789")])
		return parse_number("--group", name, EVERY_GROUP - 1);
	usage_error("there is no Unix group '%s'; create it with groupadd", name);
}

static enum backend parse_backend(const char *name)
{
	for (enum backend backend = 0; backend < BACKEND_COUNT; backend++)
		if (!strcasecmp(name, backend_names[backend]))
			return backend;
	usage_error("--hooks takes auto, fentry or tracepoint, not '%s'", name);
}

static void parse_request(int argc, char **argv, struct request *request)
{
	static const struct option options[] = { { "calls", required_argument, NULL, 'c' },
						 { "group", required_argument, NULL, 'g' },
						 { "hooks", required_argument, NULL, 'k' },
						 { "slots", required_argument, NULL, 's' },
						 COMMON_OPTIONS };
	int option;

	*request = (struct request){ .version = BYSYSCALL_VERSION,
				     .groups = ALL_GROUPS,
				     .slots = DEFAULT_SLOTS,
				     .backend = BACKEND_AUTO,
				     .gid = EVERY_GROUP,
				     .root_only = users_can_load_programs() };
	while ((option = next_option(argc, argv, options)) != -1) {
		if (option == 'c') {
			request->groups = parse_calls(optarg);
			/* Unquoted, "pid, creds" arrives as two words. */
			while (optind < argc && argv[optind][0] != '-')
				request->groups |= parse_calls(argv[optind++]);
		} else if (option == 'g') {
			request->gid = parse_unix_group(trim(optarg));
		} else if (option == 'k') {
			request->backend = parse_backend(trim(optarg));
		} else {
			request->slots = parse_number("--slots", optarg, MAX_SLOTS);
		}
	}
	expect_no_operands(argc, argv);
}

static void announce(const union description *description, const char *state)
{
	printf("bysyscall: %s, with %s hooks\n", state, backend_names[description->backend]);
	if (description->taxes_syscalls)
		puts("bysyscall: creds and files use a syscall tracepoint, which taxes every "
		     "syscall on "
		     "this "
		     "machine; --calls pid,cputime has no such cost");
	if (description->request.root_only)
		puts("bysyscall: serving root only: with kernel.unprivileged_bpf_disabled=0, users "
		     "could alter the table; set it to 2 and start again");
}

int start_command(int argc, char **argv)
{
	union description wanted = { .size = "" }, running;
	struct bysyscall *programs;
	bool replacing;

	parse_request(argc, argv, &wanted.request);
	strcpy(wanted.layout, LAYOUT_VERSION);
	if (require_root("start") || lock_acquire())
		return EXIT_FAILURE;

	replacing = instance_describe(&running);
	if (replacing && instance_is_intact() &&
	    !memcmp(&running.request, &wanted.request, sizeof(wanted.request))) {
		announce(&running, "already running");
		return EXIT_SUCCESS;
	}

	/* Load first, so that a daemon that cannot be replaced keeps running. */
	programs = instance_load(&wanted);
	if (!programs || instance_withdraw())
		return EXIT_FAILURE;
	if (mounts_prepare() || instance_publish(programs, &wanted)) {
		instance_withdraw();
		mounts_undo();
		return EXIT_FAILURE;
	}
	announce(&wanted, replacing ? "restarted" : "started");
	return EXIT_SUCCESS;
}
