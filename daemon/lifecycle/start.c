// SPDX-License-Identifier: MIT
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "abi/control.h"
#include "command.h"
#include "instance.h"
#include "kernel_features.h"
#include "names.h"
#include "units/units.h"

#define DEFAULT_TENANTS 1024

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

	if (unknown && !names_parse((const char *const[]){ "all", NULL }, list, &groups))
		return kernel_has(FEATURE_PATH_TRACEPOINTS) ? ALL_GROUPS : DEFAULT_GROUPS;
	if (unknown)
		usage_error("--calls has no group '%.*s'; choose from" FOR_EACH_GROUP(
				    SPACED_NAME) ", or all",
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
	usage_error("--hooks takes auto, fentry, light or tracepoint, not '%s'", name);
}

/* What the command line says. */
struct start_args {
	struct request request; /* its groups and slots are zero unless they are given */
	unsigned int tenants;
	/* Changes to the running daemon, whose options otherwise stay. */
	unsigned int added, removed;
	unsigned int borrowed;
	bool is_bare;	   /* nothing at all, and so no change either */
	bool needs_daemon; /* and does nothing without one */
};

static struct start_args default_args(void)
{
	return (struct start_args){
		{ .version = BYSYSCALL_VERSION, .backend = BACKEND_AUTO, .gid = EVERY_GROUP },
		.tenants = DEFAULT_TENANTS
	};
}

static void parse_groups(int argc, char **argv, struct start_args *args)
{
	const char *list = optarg + strspn(optarg, NAME_SEPARATORS);
	unsigned int *groups = *list == '+'   ? &args->added
			       : *list == '-' ? &args->removed
					      : &args->request.groups;

	*groups |= parse_calls(list + (groups != &args->request.groups));
	/* Unquoted, "pid, creds" arrives as two words. */
	while (optind < argc && argv[optind][0] != '-')
		*groups |= parse_calls(argv[optind++]);
}

static void parse_args(int argc, char **argv, struct start_args *args)
{
	static const struct option options[] = { { "calls", required_argument, NULL, 'c' },
						 { "containers", required_argument, NULL, 't' },
						 { "group", required_argument, NULL, 'g' },
						 { "hooks", required_argument, NULL, 'k' },
						 { "slots", required_argument, NULL, 's' },
						 COMMON_OPTIONS };
	struct request *request = &args->request;
	bool has_others = false;
	int option;

	while ((option = next_option(argc, argv, options)) != -1) {
		if (option == 'c')
			parse_groups(argc, argv, args);
		else if (option == 'g')
			request->gid = parse_unix_group(trim(optarg));
		else if (option == 't')
			args->tenants = parse_number("--containers", optarg, MAX_TABLES - 1);
		else if (option == 'k')
			request->backend = parse_backend(trim(optarg));
		else
			request->slots = parse_number("--slots", optarg, MAX_SLOTS);
		has_others |= option != 'c' || request->groups;
	}
	expect_no_operands(argc, argv);
	if (has_others && (args->added || args->removed))
		usage_error(
			"--calls with + or - keeps the daemon's other options, so give it alone");
}

unsigned int groups_for(unsigned int modes)
{
	return (modes & MODE_READ ? GROUP_FILES : 0) | (modes & MODE_PATHS ? GROUP_PATHS : 0);
}

/* A kernel that has lost `paths` must not keep the daemon from starting. */
static void lend_groups(const struct start_args *args, union description *wanted)
{
	unsigned int needed = (groups_for(enabled_modes()) | args->borrowed) & ~args->removed;

	if ((needed & GROUP_PATHS) && !kernel_has(FEATURE_PATH_TRACEPOINTS))
		needed &= ~GROUP_PATHS;
	wanted->lent = needed & (~wanted->request.groups | wanted->optional);
	wanted->request.groups |= needed;
	wanted->optional &= ~needed;
}

/* @running is NULL if no daemon is. */
static union description resolve(const struct start_args *args, const union description *running)
{
	const bool is_change = args->added || args->removed;
	union description wanted = { .size = "" };
	struct request *request = &wanted.request;

	*request = args->request;
	strcpy(wanted.layout, LAYOUT_VERSION);
	wanted.tenants = args->tenants;
	if (running && (is_change || args->is_bare)) {
		const unsigned int lent =
			strcmp(running->layout, LAYOUT_VERSION) ? 0 : running->lent;

		wanted.optional = lent & GROUP_FILES & ~running->declined & ~args->added;
		request->groups = (running->request.groups & ALL_GROUPS & ~lent) | wanted.optional;
		request->slots = running->request.slots;
		request->backend = running->request.backend;
		request->gid = running->request.gid;
		wanted.tenants = running->tenants ?: wanted.tenants;
		wanted.declined = running->declined;
		wanted.has_default_groups = running->has_default_groups && !is_change;
	} else if (request->groups) {
		wanted.declined = ALL_GROUPS & ~request->groups;
	} else {
		request->groups = DEFAULT_GROUPS;
		wanted.optional = GROUP_FILES & ~args->added;
		wanted.has_default_groups = !is_change;
	}
	request->groups = (request->groups | args->added) & ~args->removed;
	wanted.declined = (wanted.declined | args->removed) & ~args->added;
	if (!request->groups)
		usage_error("--calls would leave no group; use 'bysyscall stop'");
	lend_groups(args, &wanted);
	request->slots = request->slots ?: tables_default_slots();
	request->root_only = why_root_only(request->gid);
	return wanted;
}

static bool is_running_already(union description wanted, const union description *running)
{
	/* The default is all that its back end serves cheaply. */
	if (wanted.has_default_groups && running->has_default_groups)
		wanted.request.groups = running->request.groups;
	return !strcmp(wanted.layout, running->layout) && instance_is_intact() &&
	       wanted.tenants == running->tenants &&
	       wanted.has_default_groups == running->has_default_groups &&
	       wanted.declined == running->declined && wanted.lent == running->lent &&
	       !memcmp(&running->request, &wanted.request, sizeof(wanted.request));
}

static const char *why_taxed(const struct request *request)
{
	if (request->backend == BACKEND_TRACEPOINT)
		return "creds and files use a syscall tracepoint, which taxes every syscall on "
		       "this machine; --calls pid,cputime has no such cost";
	if (request->groups & GROUP_FILES)
		return "files uses a syscall tracepoint, which taxes every syscall on this "
		       "machine; if nothing uses --io read, run 'bysyscall --calls -files'";
	return "the light hooks cannot follow credentials on this kernel, so creds uses a syscall "
	       "tracepoint, which taxes every syscall on this machine; --calls pid,cputime has no "
	       "such cost";
}

static void announce(const union description *description, const char *state)
{
	printf("bysyscall: %s, with %s hooks\n", state, backend_name(description));
	if (description->taxes_syscalls)
		printf("bysyscall: %s\n", why_taxed(&description->request));
	if (description->request.root_only)
		printf("bysyscall: serving root only: %s\n",
		       root_only_text(description->request.root_only));
}

static void warn_of_wider_access(const struct request *before, const struct request *after)
{
	if (after->root_only ||
	    (!before->root_only && (before->gid == after->gid || before->gid == EVERY_GROUP)))
		return;
	if (after->gid == EVERY_GROUP)
		puts("bysyscall: access is wider than it was: every user is now served, and can "
		     "read "
		     "the table; --group limits that");
	else
		puts("bysyscall: access has widened to a group that was not served before");
}

/* Gives what then runs. Returns what has happened, or NULL after a message. */
static const char *start(const struct start_args *args, union description *wanted)
{
	union description running;
	struct bysyscall *programs;
	bool replacing;

	if (require_root("start") || lock_acquire())
		return NULL;
	replacing = instance_describe(&running);
	if (args->needs_daemon && !replacing)
		return "not running";
	*wanted = resolve(args, replacing ? &running : NULL);
	if (replacing && is_running_already(*wanted, &running)) {
		*wanted = running;
		return "already running";
	}

	/* Load first, so that a daemon that cannot be replaced keeps running. */
	programs = instance_load(wanted);
	if (!programs || instance_withdraw())
		return NULL;
	if (mounts_prepare() || instance_publish(programs, wanted)) {
		instance_withdraw();
		mounts_undo();
		return NULL;
	}
	if (replacing)
		warn_of_wider_access(&running.request, &wanted->request);
	return replacing ? "restarted" : "started";
}

int start_with(unsigned int groups)
{
	struct start_args args = default_args();
	union description description;

	args.added = groups;
	return start(&args, &description) ? 0 : -1;
}

int start_lending(unsigned int borrowed)
{
	struct start_args args = default_args();
	union description description;
	const char *state;

	args.borrowed = borrowed;
	args.is_bare = args.needs_daemon = true;
	state = start(&args, &description);
	lock_release();
	return state ? 0 : -1;
}

int start_command(int argc, char **argv)
{
	struct start_args args = default_args();
	union description description;
	const char *state;

	args.is_bare = argc == 1 && strcasecmp(argv[0], "start") != 0;
	parse_args(argc, argv, &args);
	state = start(&args, &description);
	if (!state)
		return EXIT_FAILURE;
	announce(&description, state);
	return EXIT_SUCCESS;
}
