// SPDX-License-Identifier: MIT
/* Lasting changes to running processes, and to the programs that they will run. */
#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "command.h"
#include "live.h"

/* A process that is starting may have read its bequest, and have yet to act on it. */
#define MICROSECONDS_BETWEEN_PASSES 10000
#define MOST_PASSES 8

static bool is_paused_after(struct switching change, bool was_paused)
{
	return change.pauses || (was_paused && !change.resumes);
}

/* Returns 1 if that has changed anything, or -errno. */
static int bequeath(pid_t pid, struct switching change)
{
	union bequest bequest = { .tag = BEQUEST_TAG };
	struct rlimit limit;
	rlim_t wanted;

	if (prlimit(pid, RLIMIT_LOCKS, NULL, &limit))
		return errno == ESRCH ? 0 : -errno;
	if ((union bequest){ .limit = limit.rlim_cur }.tag == BEQUEST_TAG)
		bequest.limit = limit.rlim_cur;
	bequest.added = (bequest.added | change.added) & ~change.removed;
	bequest.removed = (bequest.removed | change.removed) & ~change.added;
	bequest.is_paused = is_paused_after(change, bequest.is_paused);
	if (bequest.added || bequest.removed || bequest.is_paused)
		wanted = bequest.limit;
	else
		wanted = (union bequest){ .limit = limit.rlim_cur }.tag == BEQUEST_TAG
				 ? limit.rlim_max
				 : limit.rlim_cur;
	if (wanted == limit.rlim_cur)
		return 0;
	limit.rlim_cur = wanted;
	return !prlimit(pid, RLIMIT_LOCKS, &limit, NULL) ? 1 : errno == ESRCH ? 0 : -errno;
}

/* A byte at a time, so that a pause and a change of modes cannot undo each other. */
static bool switch_client(const struct client *client, struct switching change)
{
	const struct setting old = client->monitor.switches.lasting;
	const struct setting new = { (old.modes | change.added) & ~change.removed,
				     is_paused_after(change, old.is_paused) };

	if (new.modes != old.modes)
		CLIENT_SET(client, switches.lasting.modes, new.modes);
	if (new.is_paused != old.is_paused)
		CLIENT_SET(client, switches.lasting.is_paused, new.is_paused);
	return new.modes != old.modes || new.is_paused != old.is_paused;
}

/* Returns whether it has changed anything. The bequests come first, for whatever starts next. */
static bool make_pass(struct clients *clients, struct switching change, struct switched *result,
		      int *refusal)
{
	/* Not every process on the machine is to be marked, but any may have a mark to clear. */
	const bool marks_all = !subject_is_all(clients->subject) || change.resumes;
	bool has_changed = false;
	pid_t last = 0;

	*result = (struct switched){ 0 };
	for (size_t i = 0; marks_all && i < clients->pid_count; i++)
		has_changed |= bequeath(clients->pids[i], change) > 0;
	FOR_EACH_CLIENT(client, clients) {
		const int bequeathed = client->address ? bequeath(client->pid, change) : 0;

		result->missed += client->error || client->is_of_other_release;
		if (!client->address)
			continue;
		*refusal = bequeathed < 0 ? -bequeathed : *refusal;
		has_changed |= switch_client(client, change) || bequeathed > 0;
		result->reached += client->pid != last;
		last = client->pid;
	}
	return has_changed;
}

int switch_for_good(const struct subject *subject, struct switching change, struct switched *result)
{
	struct clients clients = { .subject = subject };
	int refusal = 0;

	for (int pass = 0; pass < MOST_PASSES; pass++) {
		if (clients_find(&clients))
			return -1;
		if (!make_pass(&clients, change, result, &refusal))
			break;
		usleep(MICROSECONDS_BETWEEN_PASSES);
	}
	clients_free(&clients);
	if (refusal)
		fail("this may not outlast an exec in every process, since that takes %s",
		     refusal == EPERM ? "its own user or CAP_SYS_RESOURCE"
				      : "no hard limit on file locks");
	return 0;
}
