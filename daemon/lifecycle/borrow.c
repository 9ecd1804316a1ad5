// SPDX-License-Identifier: MIT
/*
 * Groups that the daemon has only while a unit or a measurement needs them. A measurement claims
 * one with a lock on that byte of the public folder, which the kernel frees however it ends.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "command.h"
#include "instance.h"
#include "json_text.h"
#include "live/live.h"
#include "names.h"
#include "status.h"

static int claims = -1;
static unsigned int borrowed;

bool group_is_on_offer(unsigned int group)
{
	char flag_dir[PATH_MAX];

	snprintf(flag_dir, sizeof(flag_dir), PUBLIC_OFF_FORMAT, group_names[__builtin_ctz(group)]);
	return !access(flag_dir, F_OK);
}

static unsigned int claimed_by_others(void)
{
	const int folder = open(PUBLIC_DIR, O_RDONLY | O_CLOEXEC);
	unsigned int claimed = 0;

	for (int bit = 0; group_names[bit]; bit++) {
		struct flock claim = { .l_type = F_WRLCK, .l_start = bit, .l_len = 1 };

		if (!fcntl(folder, F_GETLK, &claim) && claim.l_type != F_UNLCK)
			claimed |= 1U << bit;
	}
	close(folder);
	return claimed;
}

static unsigned int lent_beyond_units(void)
{
	union description running = { .size = "" };

	instance_describe(&running);
	return running.lent & ~groups_for(enabled_modes());
}

/* By the processes that this daemon serves. If that cannot be told, all may be. */
static unsigned int groups_in_use(void)
{
	json_object *status = json_object_new_object(), *process;
	unsigned int modes = status_gather(status) ? ALL_MODES : 0, on, ready;

	lock_release();
	for (size_t i = 0; (process = json_item(status, "processes", i)); i++)
		if (process_modes((pid_t)json_number(process, "pid"), &on, &ready))
			modes |= on;
	json_object_put(status);
	return groups_for(modes);
}

static int update(void *more)
{
	unsigned int kept = lent_beyond_units();

	if (kept)
		kept &= claimed_by_others() | groups_in_use();
	return start_lending(kept | (more ? *(const unsigned int *)more : 0));
}

int groups_update(void)
{
	return update(NULL);
}

static unsigned int groups_to_lend(unsigned int groups)
{
	unsigned int lendable = lent_beyond_units();

	for (int bit = 0; group_names[bit]; bit++)
		if (group_is_on_offer(1U << bit))
			lendable |= 1U << bit;
	return groups & lendable;
}

int groups_borrow(unsigned int groups)
{
	const unsigned int wanted = groups && !geteuid() ? groups_to_lend(groups) : 0;

	if (wanted == borrowed)
		return 0;
	if (claims < 0) {
		if (run_at_end(update))
			return -1;
		claims = open(PUBLIC_DIR, O_RDONLY | O_CLOEXEC);
	}
	for (int bit = 0; group_names[bit]; bit++)
		fcntl(claims, F_SETLK,
		      &(struct flock){ .l_type = wanted & 1U << bit ? F_RDLCK : F_UNLCK,
				       .l_start = bit,
				       .l_len = 1 });
	borrowed = wanted;
	return run_detached(update, &borrowed);
}

unsigned int groups_borrowed(void)
{
	return borrowed;
}

void groups_return(void)
{
	if (claims >= 0)
		close(claims);
	settle_ends();
}
