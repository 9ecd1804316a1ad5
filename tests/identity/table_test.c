// SPDX-License-Identifier: MIT
/* The table: who may touch it, and what happens when it fills or goes away. */
#include <linux/bpf.h>
#include <sys/stat.h>

#include "../support/test.h"
#include "abi/connect.h"

static struct event ready, go;
static volatile bool stopping;

static void served(void)
{
	expect_bypassed(IDENTITY_GROUPS);
}

static long open_pin(const char *path)
{
	union bpf_attr attr = { .pathname = (uintptr_t)path };

	return sys(SYS_bpf, BPF_OBJ_GET, &attr, sizeof(attr));
}

TEST(ordinary_user_cannot_write_the_table)
{
	static char value[CHUNK_SIZE];
	union bpf_attr update = { .key = (uintptr_t) & (__u32){ 0 }, .value = (uintptr_t)value };
	void *mapped;
	long fd;

	become_user(NOBODY);
	fd = open_pin(PUBLIC_TABLE);
	CHECK_OK(fd);
	update.map_fd = fd;
	CHECK_EQ(sys(SYS_bpf, BPF_MAP_UPDATE_ELEM, &update, sizeof(update)), -EPERM);
	CHECK(mmap(NULL, CHUNK_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) == MAP_FAILED);
	mapped = mmap(NULL, CHUNK_SIZE, PROT_READ, MAP_SHARED, fd, 0);
	CHECK(mapped != MAP_FAILED);
	CHECK_EQ(mprotect(mapped, CHUNK_SIZE, PROT_READ | PROT_WRITE), -1);
}

TEST(ordinary_user_cannot_touch_the_pins)
{
	become_user(NOBODY);
	CHECK_EQ(unlink(PUBLIC_TABLE), -1);
	CHECK_EQ(mkdir(PUBLIC_DIR "/mine", 0700), -1);
	CHECK_EQ(open_pin(PUBLIC_DIR "/private/retire"), -EACCES);
	CHECK_EQ(open_pin("/sys/fs/bpf/bysyscall/retire"), -EACCES);
}

static void ask_and_linger(void)
{
	expect_true_ids();
	event_post(&ready);
	event_wait(&go);
	expect_true_ids();
}

static void with_lingering_threads(int count, task_body *meanwhile)
{
	pthread_t threads[count];

	event_init(&ready);
	event_init(&go);
	for (int i = 0; i < count; i++) {
		threads[i] = start_thread(ask_and_linger);
		event_wait(&ready);
	}
	meanwhile();
	for (int i = 0; i < count; i++)
		event_post(&go);
	for (int i = 0; i < count; i++)
		finish_thread(threads[i]);
}

TEST(threads_beyond_the_first_chunk_are_served)
{
	with_lingering_threads(CHUNK_SLOTS + 10, served);
}

static void not_served(void)
{
	expect_not_bypassed(IDENTITY_GROUPS);
}

static void restart_and_change_ids(void)
{
	daemon_command("stop");
	CHECK_OK(sys(SYS_setresgid, 1, 2, 3));
	expect_true_ids();
	daemon_command("--hooks $HOOKS");
	/* Takes the index that the parent had under the old daemon. */
	finish(start_fork(expect_true_ids));
	expect_true_ids();
}

TEST(stop_and_start_under_a_client)
{
	served();
	with_lingering_threads(2, restart_and_change_ids);
	expect_bypassed(servable_groups());
	CHECK_OK(sys(SYS_setresgid, 4, 4, 4));
	served();
}

TEST(removing_the_pins_by_hand_leaves_the_hooks_attached)
{
	served();
	CHECK_EQ(system("rm -r /sys/fs/bpf/bysyscall"), 0);
	CHECK_OK(setresgid(1, 1, 1));
	served();
}

static void change_ids_until_stopped(void)
{
	for (long id = 0; !stopping; id++) {
		CHECK_OK(sys(SYS_setresgid, id % 1000, id % 999, id % 998));
		expect_true_ids();
		if (id % 64 == 0)
			finish(start_inline_fork(expect_true_ids, 0));
	}
}

TEST(replacing_the_daemon_under_busy_clients)
{
	pthread_t thread = start_thread(change_ids_until_stopped);

	daemon_command("--hooks $HOOKS --calls pid");
	expect_true_ids();
	daemon_command("--hooks $HOOKS --slots 8");
	expect_true_ids();
	stopping = true;
	finish_thread(thread);
}

TEST(more_threads_at_once_than_slots, .start = "--slots 8")
{
	with_lingering_threads(20, not_served);
	served();
}

TEST(more_tasks_over_time_than_slots, .start = "--slots 8")
{
	for (int i = 0; i < 50; i++) {
		finish_thread(start_thread(served));
		finish(start_fork(served));
	}
}

static void serve_and_be_killed(void)
{
	served();
	raise(SIGKILL);
}

TEST(killed_tasks_give_their_slots_back, .start = "--slots 8")
{
	for (int i = 0; i < 20; i++)
		CHECK_OK(waitpid(start_fork(serve_and_be_killed), NULL, 0));
	served();
}
