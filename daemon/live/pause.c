// SPDX-License-Identifier: MIT
/* `bysyscall pause` and `resume`. */
#include <stdlib.h>
#include <unistd.h>

#include "command.h"
#include "live.h"

#define POLL_MICROSECONDS 10000
#define MOST_POLLS 300

/* Output is queued only while a flusher runs, and its last act is to flush. */
static int wait_for_flushes(const struct clients *clients)
{
	int polls = 0;

	FOR_EACH_CLIENT(client, clients)
		while (client->address && proc_has_thread(client->pid, FLUSHER_NAME)) {
			if (++polls == MOST_POLLS)
				return fail("process %d is paused, but has yet to flush its "
					    "queues; it may be stopped",
					    client->pid);
			usleep(POLL_MICROSECONDS);
		}
	return 0;
}

static void parse_subject(int argc, char **argv, struct subject *subject)
{
	static const struct option options[] = { { "all", no_argument, NULL, 'a' },
						 { "pid", required_argument, NULL, 'p' },
						 COMMON_OPTIONS };
	bool is_all = false;
	int option;

	while ((option = next_option_of(argc, argv, ":hVp:", options)) != -1) {
		if (option == 'p')
			subject_set_pid(subject, optarg);
		is_all |= option == 'a';
	}
	while (optind < argc)
		subject_parse(subject, argv[optind++]);
	if (is_all + !!subject->pid + !!subject->units.count != 1)
		usage_error("%s needs one process id, or units, or --all", *argv);
}

static int switch_subject(int argc, char **argv, bool pauses)
{
	static struct subject subject;
	struct clients clients = { .subject = &subject };
	struct switched switched = { 0 };

	parse_subject(argc, argv, &subject);
	if (subject_resolve(&subject) || (!subject_is_all(&subject) && clients_require(&clients)) ||
	    switch_for_good(&subject, (struct switching){ .pauses = pauses, .resumes = !pauses },
			    &switched) ||
	    (pauses && (clients_find(&clients) || wait_for_flushes(&clients))))
		return EXIT_FAILURE;
	printf("bysyscall: %s %zu process%s\n", pauses ? "paused" : "resumed", switched.reached,
	       switched.reached == 1 ? "" : "es");
	if (switched.missed)
		return -fail("%zu more could not be reached; try sudo, or restart those that have "
			     "the library of an earlier release",
			     switched.missed);
	return EXIT_SUCCESS;
}

int pause_command(int argc, char **argv)
{
	return switch_subject(argc, argv, true);
}

int resume_command(int argc, char **argv)
{
	return switch_subject(argc, argv, false);
}
