/* Containers that wait for the case, and those that come and go. */
#ifndef BYSYSCALL_TEST_CONTAINERS_H
#define BYSYSCALL_TEST_CONTAINERS_H

#include "clients.h"
#include "tables.h"

static inline void prepare(void)
{
	init_turns();
	start_broker();
}

/* Returns once the container has posted its first turn. */
static inline pid_t start_container(task_body *body)
{
	const pid_t container = start_client(IN_A_CONTAINER, body);

	event_wait(&ready);
	return container;
}

static inline void end_container(pid_t container)
{
	event_post(&go);
	finish(container);
}

/* The broker closes its copy just after it has sent it, and a hook may be late to free a slot. */
static inline void get_the_free_table(void)
{
	try_again_unless(has_table());
	expect_served();
}

static inline void expect_a_free_table(void)
{
	await_hang_up(connect_to_broker(0));
	run_client(IN_A_CONTAINER, get_the_free_table);
}

static inline void find_no_room(void)
{
	CHECK(status_says("--containers has no room"));
	be_left_to_the_kernel();
}

#endif
