// SPDX-License-Identifier: MIT
/* `bysyscall pause` and `resume`. */
#include <stdlib.h>
#include <unistd.h>

#include "command.h"
#include "live.h"

#define POLL_MICROSECONDS 10000
#define MOST_POLLS 300

size_t clients_pause(const struct clients *clients, bool pauses)
{
	size_t missed = 0;

	FOR_EACH_CLIENT(client, clients) {
		if (client->address)
			client_set(client, offsetof(struct monitor, is_paused), pauses);
		missed += !client->address && (*client->library || client->error);
	}
	return missed;
}

/* Output is queued only while a flusher runs, and its last act is to flush. */
static int wait_for_flushes(const struct clients *clients)
{
	int polls = 0;

	usleep(POLL_MICROSECONDS); /* a new one has yet to take its name */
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

static int switch_process(int argc, char **argv, bool pauses)
{
	static const struct option options[] = { { "pid", required_argument, NULL, 'p' },
						 COMMON_OPTIONS };
	struct clients clients;
	size_t missed, count = 0;
	pid_t pid = 0, last = 0;

	while (next_option_of(argc, argv, "+:hVp:", options) != -1)
		pid = parse_pid(optarg);
	if (!pid && optind == argc)
		usage_error("%s needs a process id", pauses ? "pause" : "resume");
	pid = pid ?: parse_pid(argv[optind++]);
	expect_no_operands(argc, argv);
	if (clients_require(&clients, pid))
		return EXIT_FAILURE;
	clients_pause(&clients, pauses);
	/* Again, for workers that were forked before their parent knew. */
	clients_free(&clients);
	if (clients_require(&clients, pid))
		return EXIT_FAILURE;
	missed = clients_pause(&clients, pauses);
	if (pauses && wait_for_flushes(&clients))
		return EXIT_FAILURE;
	FOR_EACH_CLIENT(client, &clients)
		if (client->address && client->pid != last) {
			last = client->pid;
			count++;
		}
	printf("bysyscall: %s %zu process%s\n", pauses ? "paused" : "resumed", count,
	       count == 1 ? "" : "es");
	clients_free(&clients);
	if (missed)
		return -fail(
			"%zu more could not be reached; 'sudo bysyscall status -p %d' says why",
			missed, pid);
	return EXIT_SUCCESS;
}

int pause_command(int argc, char **argv)
{
	return switch_process(argc, argv, true);
}

int resume_command(int argc, char **argv)
{
	return switch_process(argc, argv, false);
}
