// SPDX-License-Identifier: MIT
/* Which table a container has, and for how long. The case's first process stays outside. */
#include "../support/containers.h"

TEST(a_container_that_finds_no_table_leaves_the_host_served, .start = "--containers 1")
{
	pid_t first;

	prepare();
	first = start_container(be_served_for_a_while);
	run_client(IN_A_CONTAINER, find_no_room);
	run_client(HARDENED, expect_served);
	end_container(first);
	expect_a_free_table();
}

static void wait_for_a_table(void)
{
	find_no_room();
	event_post(&ready);
	event_wait(&go_on);
	run_client(ON_THE_HOST, get_the_free_table);
}

TEST(a_container_that_finds_no_table_gets_one_when_another_ends, .start = "--containers 1")
{
	pid_t first, second;

	prepare();
	first = start_container(be_served_for_a_while);
	second = start_container(wait_for_a_table);
	end_container(first);
	event_post(&go_on);
	finish(second);
}

/* Its one thread never asks, and so has no slot. */
TEST(a_table_is_not_reused_while_it_is_mapped, .start = "--containers 1")
{
	pid_t first;

	prepare();
	first = start_container(take_turns);
	run_client(IN_A_CONTAINER, find_no_room);
	end_container(first);
	expect_a_free_table();
}

TEST(a_container_whose_idle_table_was_taken_gets_it_back, .start = "--containers 1")
{
	pid_t first;

	prepare();
	first = fork_into(IN_A_CONTAINER);
	if (!first) {
		run_client(ON_THE_HOST, get_the_free_table);
		take_turns();
		run_client(ON_THE_HOST, get_the_free_table);
		_exit(EXIT_SUCCESS);
	}
	event_wait(&ready);
	expect_a_free_table();
	end_container(first);
}

static void nest_again(void)
{
	be_served_everywhere();
	finish(start_inline_fork(expect_served, CLONE_NEWPID));
	run_client(IN_A_CONTAINER, expect_served);
}

static void nest(void)
{
	finish(start_inline_fork(nest_again, CLONE_NEWPID));
	run_client(IN_A_CONTAINER, nest_again);
	nest_again();
}

TEST(nested_namespaces_share_their_containers_table, .start = "--containers 1")
{
	prepare();
	run_client(IN_A_CONTAINER, nest);
}

static void outlive_the_parent(void)
{
	expect_served();
	event_post(&ready);
	event_wait(&go_on);
	expect_served();
	event_post(&ready);
}

static void leave_an_orphan(void)
{
	start_fork(outlive_the_parent);
	event_wait(&ready);
}

static void orphan_by(task_body *parent)
{
	finish(start_fork(parent));
	event_post(&go_on);
	event_wait(&ready);
}

static void adopt_an_orphan(void)
{
	orphan_by(leave_an_orphan);
}

static void adopt_as_a_subreaper(void)
{
	CHECK_OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	adopt_an_orphan();
}

static void adopt_in_every_way(void)
{
	adopt_an_orphan();
	finish(start_fork(adopt_as_a_subreaper));
	finish(start_inline_fork(adopt_an_orphan, CLONE_NEWPID));
}

TEST(getppid_follows_reparenting)
{
	prepare();
	run_client(IN_A_CONTAINER, adopt_in_every_way);
}

static pid_t container;

static void enter_from_outside(void)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/ns/pid", container);
	CHECK_EQ(sys(SYS_setns, open(path, O_RDONLY | O_CLOEXEC), CLONE_NEWPID), 0);
	start_client(HARDENED, outlive_the_parent);
	event_wait(&ready);
}

TEST(a_process_whose_parent_is_outside_joins_the_containers_table, .start = "--containers 1")
{
	prepare();
	CHECK_OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	container = start_container(be_served_for_a_while);
	orphan_by(enter_from_outside);
	finish(-1);
	end_container(container);
}

static void be_served_from_a_containers_table(void)
{
	be_served_everywhere();
	CHECK_EQ(map_table(fetch_table())->slots[0].pid, ID_STORE(1));
}

static void exec_without_a_filter(void)
{
	exec_client(be_served_from_a_containers_table);
}

TEST(a_pid_namespace_has_its_own_table_even_if_it_could_open_the_hosts)
{
	prepare();
	finish(start_inline_fork(exec_without_a_filter, CLONE_NEWPID));
}

TEST(a_child_that_is_forked_into_a_pid_namespace_needs_no_broker)
{
	finish(start_inline_fork(be_served_everywhere, CLONE_NEWPID));
}

static void have_mapped_ids(void)
{
	expect_served();
	CHECK_EQ(getuid(), 7);
}

static void map_ids_and_exec(void)
{
	hide_the_hosts_pins();
	CHECK_EQ(sys(SYS_unshare, CLONE_NEWUSER), 0);
	write_file("/proc/self/setgroups", "deny");
	write_file("/proc/self/uid_map", "7 0 1");
	write_file("/proc/self/gid_map", "8 0 1");
	confine();
	exec_client(have_mapped_ids);
}

TEST(a_container_with_a_user_namespace_is_served)
{
	prepare();
	finish(start_inline_fork(map_ids_and_exec, CLONE_NEWPID));
}
