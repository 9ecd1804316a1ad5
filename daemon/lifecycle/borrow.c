// SPDX-License-Identifier: MIT
/* Groups that the daemon has only while a unit or a measurement needs them. */
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "command.h"
#include "instance.h"
#include "live/live.h"
#include "names.h"

bool group_is_on_offer(unsigned int group)
{
	char flag_dir[PATH_MAX];

	snprintf(flag_dir, sizeof(flag_dir), PUBLIC_OFF_FORMAT, group_names[__builtin_ctz(group)]);
	return !access(flag_dir, F_OK);
}

int groups_update(void)
{
	union description running = { .size = "" };
	unsigned int spare;

	instance_describe(&running);
	spare = running.lent & ~groups_for(enabled_modes());
	return start_lending(spare ? spare & groups_for(modes_in_use()) : 0);
}

static int lend(void *groups)
{
	return start_lending(groups ? *(const unsigned int *)groups : 0);
}

int groups_borrow(unsigned int groups)
{
	static unsigned int borrowed;
	static bool will_return;

	if (groups == borrowed)
		return 0;
	if (!will_return && run_at_end(lend))
		return -1;
	will_return = true;
	borrowed = groups;
	return run_detached(lend, &groups);
}
