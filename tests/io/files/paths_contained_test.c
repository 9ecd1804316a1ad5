// SPDX-License-Identifier: MIT
/* A change reaches each container that watches it, although the daemon does not list them. */
#include "../../support/containers.h"
#include "paths.h"

#define FILE_PATH SCRATCH "/shared"
/* More than the sets into which the daemon sorts their tables. */
#define CONTAINERS 40

static void follow_changes(void)
{
	expect_stat_served(AT_FDCWD, FILE_PATH);
	event_post(&ready);
	event_wait(&go);
	expect_stat_served(AT_FDCWD, FILE_PATH);
}

TEST(each_container_sees_the_change, ABSOLUTE)
{
	const int count = getenv("IN_GUEST") ? 3 : CONTAINERS;
	pid_t containers[CONTAINERS];

	prepare();
	put_file(FILE_PATH, "x");
	for (int i = 0; i < count; i++)
		containers[i] = start_container(follow_changes);
	put_file(FILE_PATH, "x");
	for (int i = 0; i < count; i++)
		event_post(&go);
	for (int i = 0; i < count; i++)
		finish(containers[i]);
}
