// SPDX-License-Identifier: MIT
/* Every way to make a task, to replace its image, and to change its parent. */
#include <linux/sched.h>
#include <spawn.h>

#include "../support/test.h"

#define SHARED_THREAD (CLONE_VM | CLONE_THREAD | CLONE_SIGHAND | CLONE_FILES | CLONE_FS)

static struct event ready, go, done;

static void init_events(void)
{
	event_init(&ready);
	event_init(&go);
	event_init(&done);
}

static void served(void)
{
	expect_bypassed(IDENTITY_GROUPS);
}

static void truthful_for_long(void)
{
	for (int i = 0; i < 500; i++)
		expect_true_ids();
}

static void served_after_fork(long child)
{
	CHECK_OK(child);
	served();
	if (!child)
		_exit(EXIT_SUCCESS);
	finish((pid_t)child);
}

TEST(every_kind_of_fork_child_sees_its_own_ids)
{
	struct clone_args arguments = { .exit_signal = SIGCHLD };

	served();
	served_after_fork(fork());
	served_after_fork(_Fork());
	served_after_fork(sys(SYS_clone, SIGCHLD));
	served_after_fork(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
	served_after_fork(sys(SYS_clone3, &arguments, sizeof(arguments)));
#ifdef SYS_fork
	served_after_fork(sys(SYS_fork));
#endif
	finish(start_clone(served, 0));
}

static void fork_without_asking(void)
{
	finish(start_inline_fork(served, 0));
}

TEST(grandchild_of_a_silent_child_sees_its_own_ids)
{
	served();
	finish(start_inline_fork(fork_without_asking, 0));
}

static void serve_then_fork(void)
{
	served();
	fork_without_asking();
}

TEST(child_of_a_thread_sees_its_own_ids)
{
	finish_thread(start_thread(serve_then_fork));
}

static void let_a_new_thread_ask_first(void)
{
	finish_thread(start_thread(served));
	served();
}

TEST(forked_thread_does_not_trust_its_old_slot_when_another_enrols_first)
{
	served();
	finish(start_fork(let_a_new_thread_ask_first));
}

TEST(vfork_child_sees_its_own_pid)
{
	served();
	finish(start_vfork(truthful_for_long));
	served();
}

TEST(vfork_child_may_make_the_first_call)
{
	finish(start_vfork(truthful_for_long));
	served();
}

static void vfork_again(void)
{
	finish(start_vfork(expect_true_ids));
	truthful_for_long();
}

TEST(sharers_can_nest)
{
	served();
	finish(start_clone(vfork_again, CLONE_VM | CLONE_VFORK));
	served();
}

TEST(fork_child_of_a_vfork_child_is_served)
{
	served();
	finish(start_vfork(fork_without_asking));
}

static void change_uid(void)
{
	CHECK_OK(sys(SYS_setresuid, 1, 2, 3));
	truthful_for_long();
}

TEST(clone_vm_child_runs_beside_its_parent)
{
	pid_t child;

	served();
	child = start_clone(change_uid, CLONE_VM);
	truthful_for_long();
	finish(child);
	served();
}

static void truthful_then_done(void)
{
	event_post(&ready);
	event_wait(&go);
	truthful_for_long();
	event_post(&done);
}

TEST(thread_without_its_own_tls_sees_its_own_tid)
{
	init_events();
	served();
	start_clone(truthful_then_done, SHARED_THREAD);
	event_post(&go);
	truthful_for_long();
	event_wait(&done);
}

static void leave_a_sharer(void)
{
	served();
	start_clone(truthful_then_done, CLONE_VM);
}

static void hold_a_slot(void)
{
	served();
	event_post(&go);
	event_wait(&done);
}

TEST(sharer_outlives_the_owner_whose_slot_is_reused)
{
	init_events();
	finish(start_fork(leave_a_sharer));
	finish(start_fork(hold_a_slot));
}

static int sharers_flags;

static void wait_in_shared_tls(void)
{
	start_clone(truthful_then_done, sharers_flags);
	event_wait(&go);
	truthful_for_long();
	event_wait(&done);
}

static void start_the_daemon_under_a_sharer(int flags)
{
	pid_t owner;

	sharers_flags = flags;
	daemon_command("stop");
	init_events();
	owner = start_fork(wait_in_shared_tls);
	event_wait(&ready);
	daemon_command("--hooks $HOOKS");
	event_post(&go);
	event_post(&go);
	finish(owner);
}

TEST(sharer_older_than_the_daemon_is_noticed)
{
	start_the_daemon_under_a_sharer(CLONE_VM);
	start_the_daemon_under_a_sharer(CLONE_VM | CLONE_SIGHAND | CLONE_THREAD);
}

TEST(parent_is_served_after_posix_spawn)
{
	char *argv[] = { "getpid", "100", NULL };
	posix_spawn_file_actions_t quiet;
	pid_t child;

	served();
	posix_spawn_file_actions_init(&quiet);
	posix_spawn_file_actions_addopen(&quiet, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	CHECK_EQ(posix_spawnp(&child, argv[0], &quiet, NULL, argv, environ), 0);
	finish(child);
	served();
}

static void serve_then_exec(void)
{
	served();
	if (exec_stage() < 2)
		exec_next_stage();
}

TEST(new_image_is_served)
{
	serve_then_exec();
}

TEST(exec_from_a_thread_takes_over_the_pid)
{
	served();
	CHECK_EQ(gettid(), getpid());
	finish_thread(start_thread(serve_then_exec));
}

static void watch_parent_change(void)
{
	long first = sys(SYS_getppid);

	served();
	event_post(&ready);
	while (sys(SYS_getppid) == first)
		expect_true_ids();
	CHECK_THAT(getppid(), !=, first);
	served();
	event_post(&done);
}

static void orphan_a_child(void)
{
	start_fork(watch_parent_change);
	event_wait(&ready);
}

TEST(orphan_sees_its_new_parent_at_once)
{
	init_events();
	CHECK_OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	for (int i = 0; i < 50; i++) {
		finish(start_fork(orphan_a_child));
		event_wait(&done);
		finish(-1);
	}
}

static void fork_and_leave(void)
{
	start_fork(watch_parent_change);
	event_wait(&ready);
}

static void orphan_through_a_thread(void)
{
	finish_thread(start_thread(fork_and_leave));
}

TEST(child_passes_from_a_thread_to_its_process_to_the_reaper)
{
	init_events();
	CHECK_OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	finish(start_fork(orphan_through_a_thread));
	event_wait(&done);
}

static void make_a_sibling(void)
{
	served();
	start_inline_fork(served, CLONE_PARENT);
}

TEST(clone_parent_child_sees_its_grandparent)
{
	start_fork(make_a_sibling);
	finish(-1);
	finish(-1);
}
