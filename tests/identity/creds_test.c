// SPDX-License-Identifier: MIT
/* Every way to change a task's ids, and the namespaces that they are seen from. */
#include <sys/fsuid.h>
#include <sys/stat.h>

#include "../support/int80.h"
#include "../support/test.h"

static struct event ready, go;

static void served(void)
{
	expect_bypassed(servable_groups());
}

#define CHANGE(call)            \
	do {                    \
		CHECK_OK(call); \
		served();       \
	} while (0)

TEST(every_libc_setter_is_followed)
{
	served();
	CHANGE(setgid(11));
	CHANGE(setegid(12));
	CHANGE(setregid(13, 14));
	CHANGE(setresgid(15, 16, 17));
	CHANGE(setfsgid(18));
	CHANGE(seteuid(21));
	CHANGE(seteuid(0));
	CHANGE(setreuid(22, 0));
	CHANGE(setresuid(23, 0, 24));
	CHANGE(setfsuid(25));
	CHANGE(setuid(4294967294U));
	CHECK_EQ(setuid(0), -1);
	served();
}

static void change_only_this_thread(void)
{
	served();
	CHANGE(sys(SYS_setgid, 31));
	CHANGE(sys(SYS_setregid, 32, 33));
	CHANGE(sys(SYS_setresgid, 34, 35, 36));
	CHANGE(sys(SYS_setreuid, 37, 0));
	CHANGE(sys(SYS_setresuid, 38, 0, 39));
	CHANGE(sys(SYS_setuid, 40));
}

TEST(inline_setters_change_one_thread)
{
	served();
	finish_thread(start_thread(change_only_this_thread));
	CHECK_EQ(getuid(), 0);
}

static void served_before_and_after(void)
{
	served();
	event_post(&ready);
	event_wait(&go);
	served();
	CHECK_EQ(getuid(), NOBODY);
}

TEST(libc_setters_change_every_thread)
{
	pthread_t thread;

	event_init(&ready);
	event_init(&go);
	thread = start_thread(served_before_and_after);
	event_wait(&ready);
	become_user(NOBODY);
	event_post(&go);
	finish_thread(thread);
}

#ifdef __x86_64__
TEST(setters_through_int_0x80_are_followed)
{
	/* setgid, setregid and setresgid, then the same for uids; each for 32-bit and 16-bit ids.
	 */
	static const int numbers[] = { 214, 46, 204, 71, 210, 170, 203, 70, 208, 164 };

	signal(SIGSEGV, skip_on_fault);
	served();
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		CHANGE(int80(numbers[i], 100 + (long)i, 0, 7));
	CHANGE(int80(213, 99, 0, 0));
	CHECK_EQ(getuid(), 99);
}
#endif

static void be_init(void)
{
	served();
	CHECK_EQ(getpid(), 1);
	CHECK_EQ(getppid(), 0);
	finish(start_fork(served));
	finish_thread(start_thread(served));
	finish(start_vfork(expect_true_ids));
}

static void nest_another_namespace(void)
{
	be_init();
	finish(start_inline_fork(be_init, CLONE_NEWPID));
}

TEST(nested_pid_namespaces_see_their_own_numbers)
{
	served();
	finish(start_clone(nest_another_namespace, CLONE_NEWPID));
}

TEST(unshare_pid_changes_only_the_children)
{
	served();
	CHANGE(unshare(CLONE_NEWPID));
	finish(start_fork(be_init));
}

static void linger(void)
{
	event_wait(&go);
}

static void enter(pid_t owner, const char *kind)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/ns/%s", owner, kind);
	CHECK_OK(setns(open(path, O_RDONLY), 0));
}

static void see_no_parent(void)
{
	served();
	CHECK_EQ(getpid(), 2);
	CHECK_EQ(getppid(), 0);
}

TEST(child_after_setns_cannot_see_its_parent)
{
	event_init(&go);
	served();
	enter(start_clone(linger, CLONE_NEWPID), "pid");
	served();
	finish(start_fork(see_no_parent));
}

static void map_ids(pid_t process, const char *map)
{
	char path[64];

	for (const char *kind = "ug"; *kind; kind++) {
		snprintf(path, sizeof(path), "/proc/%d/%cid_map", process, *kind);
		write_file(path, map);
	}
}

static void await_a_map(void)
{
	served();
	CHECK_OK(unshare(CLONE_NEWUSER));
	expect_true_ids();
	CHECK_THAT(getuid(), !=, 0);
	event_post(&ready);
	event_wait(&go);
	CHECK_EQ(getuid(), 1000);
	served();
	CHANGE(setresuid(2001, 2002, 2003));
}

static void map_a_child_later(const char *map)
{
	pid_t child;

	event_init(&ready);
	event_init(&go);
	child = start_fork(await_a_map);
	event_wait(&ready);
	map_ids(child, map);
	event_post(&go);
	finish(child);
}

TEST(map_written_later_by_another_process_is_seen)
{
	map_a_child_later("1000 0 1\n2000 50000 10\n");
}

TEST(map_of_many_extents_is_searched)
{
	char map[4096] = "1000 0 1\n";

	for (int i = 0; i < 200; i++)
		sprintf(map + strlen(map), "%d %d 1\n", 2000 + i, 9000 - 3 * i);
	map_a_child_later(map);
}

static pid_t make_user_namespace(void)
{
	pid_t owner;

	event_init(&go);
	owner = start_clone(linger, CLONE_NEWUSER);
	map_ids(owner, "77 0 1\n");
	return owner;
}

TEST(setns_into_a_user_namespace_is_followed)
{
	served();
	enter(make_user_namespace(), "user");
	CHECK_EQ(getuid(), 77);
	served();
}

TEST(setns_through_a_pidfd_is_followed)
{
	served();
	CHANGE(sys(SYS_setns, sys(SYS_pidfd_open, make_user_namespace(), 0), CLONE_NEWUSER));
	CHECK_EQ(getgid(), 77);
}

TEST(nested_user_namespaces_see_their_own_ids)
{
	served();
	enter(make_user_namespace(), "user");
	CHECK_OK(unshare(CLONE_NEWUSER));
	expect_true_ids();
	write_file("/proc/self/setgroups", "deny");
	write_file("/proc/self/uid_map", "5 77 1");
	expect_true_ids();
	write_file("/proc/self/gid_map", "6 77 1");
	served();
	CHECK(getuid() == 5 && getgid() == 6);
}

TEST(exec_resets_the_saved_id)
{
	if (!exec_stage()) {
		CHANGE(setresgid(1, 1, 3));
		exec_next_stage();
	}
	served();
}
