// SPDX-License-Identifier: MIT
/* Who can get a table, and what it shows them. */
#include <ftw.h>

#include "../support/containers.h"

#define SECRET_ID 54321
#define STRANGER (NOBODY - 1)

/* For a container's first process, which has had no other thread or child. */
static void expect_only_itself(const struct table *table)
{
	const struct table_header *header = &table->header;

	CHECK_EQ(header->password, 0);
	for (size_t i = 0; i < REPLY_CELLS; i++)
		CHECK(header->replies[i].reply.pid <= 1 && header->replies[i].reply.tid <= 1);
	for (size_t i = 0; i < FORK_GROUPS; i++)
		CHECK_EQ(header->filtered[i], 0);
	/* The reload advances it, and so may each hook that was skipped for this very process. */
	CHECK_THAT(table_load(&header->filter_epoch), <=,
		   1 + table_load(&table->processes.exits[1]));
	for (size_t i = 0; i < ARRAY_SIZE(header->taken_slots); i++)
		CHECK_EQ(header->taken_slots[i], !i);
	/* Its own exit is counted whenever a hook might have missed it. */
	for (size_t i = 0; i < EXIT_COUNTERS; i++)
		CHECK(i == 1 || !table->processes.exits[i]);
	for (size_t i = 0; i < ACTIVITIES; i++)
		CHECK(i == 1 || (!table->processes.activities[i].events &&
				 !table->processes.activities[i].child_waiters));
	for (size_t i = 0; i < DESCRIPTOR_CELLS; i++)
		CHECK(i == CELL_WATCH_GENERATION || !table->descriptors[i]);
	CHECK_EQ(table->slots[0].pid, ID_STORE(1));
	CHECK_EQ(table->slots[0].ppid, ID_STORE(0));
	for (size_t i = 1; i < TENANT_SLOTS; i++)
		CHECK_EQ(memcmp(&table->slots[i], &(struct slot){ 0 }, sizeof(struct slot)), 0);
}

static void watch_the_table(void)
{
	const int fd = fetch_table();
	const struct table *table;

	CHECK(mmap(NULL, TABLE_SIZE(TENANT_SLOTS) + CHUNK_SIZE, PROT_READ, MAP_SHARED, fd, 0) ==
	      MAP_FAILED);
	table = map_table(fd);
	be_served_for_a_while();
	expect_served();
	expect_only_itself(table);
	CHECK(table->processes.activities[1].events);
}

static void nap_served(void)
{
	expect_served();
	usleep(1000);
}

/* Leaves ids, context switches, exits and a filter's epoch in whichever table it has. */
static void be_busy(void)
{
	try_again_unless(has_table());
	CHECK_OK(sys(SYS_setresgid, SECRET_ID, SECRET_ID, SECRET_ID));
	nap_served();
	for (int i = 0; i < 5; i++) {
		finish(start_fork(nap_served));
		finish_thread(start_thread(nap_served));
	}
	CHECK_EQ(install_rule(SYS_wait4, SECCOMP_RET_KILL_PROCESS), 0);
}

static void keep_others_busy(void)
{
	run_client(ON_THE_HOST, be_busy);
	run_client(IN_A_CONTAINER, be_busy);
}

TEST(a_table_shows_nothing_of_the_host_or_of_another_container, .start = STOPPED)
{
	pid_t watcher;

	daemon_command("--hooks $HOOKS");
	prepare();
	watcher = start_container(watch_the_table);
	keep_others_busy();
	daemon_command("--hooks $HOOKS --slots 64");
	keep_others_busy();
	end_container(watcher);
}

static void find_a_clean_table(void)
{
	get_the_free_table();
	expect_only_itself(map_table(fetch_table()));
}

TEST(an_idle_table_is_wiped_and_reused, .start = "--containers 1")
{
	prepare();
	for (int i = 0; i < 5; i++) {
		run_client(IN_A_CONTAINER, be_busy);
		run_client(IN_A_CONTAINER, find_a_clean_table);
	}
}

static void ask_without_the_query(void)
{
	CHECK_EQ(fetch_table(), -1);
}

static void have_only_a_child_served(void)
{
	const pid_t child = start_client(HARDENED, be_served_for_a_while);

	event_wait(&ready);
	ask_without_the_query();
	event_post(&go);
	finish(child);
}

TEST(the_broker_gives_nothing_to_a_process_that_has_not_read_the_query)
{
	prepare();
	finish(start_fork(ask_without_the_query));
	finish(start_inline_fork(ask_without_the_query, CLONE_NEWPID));
	finish(start_inline_fork(have_only_a_child_served, CLONE_NEWPID));
}

static void expect_the_hosts_table(long fd)
{
	CHECK_EQ(map_table(fd)->header.tenant.inode, 0);
}

static int try_pin(const char *path, const struct stat *file, int kind)
{
	const long fd = kind == FTW_F ? open_pin(path) : -1;

	(void)file;
	if (fd >= 0 && strstr(path, "table"))
		expect_the_hosts_table(fd);
	return 0;
}

static void look_for_a_containers_table(void)
{
	char path[128];

	for (int table = 1; table < 10; table++) {
		snprintf(path, sizeof(path), TABLES_DIR "/table%d-v" LAYOUT_VERSION, table);
		CHECK_EQ(open_pin(path), -EACCES);
		snprintf(path, sizeof(path), "/proc/%u/cwd/table%d-v" LAYOUT_VERSION, variant,
			 table);
		CHECK_EQ(open_pin(path), -EACCES);
	}
	CHECK_OK(ftw(BROKER_DIR, try_pin, 8));
	if (access(PUBLIC_TABLE, F_OK))
		return;
	CHECK_OK(ftw(PUBLIC_DIR, try_pin, 8));
	expect_the_hosts_table(fetch_table());
}

static void run_as(uid_t user, enum setting setting, task_body *body)
{
	const pid_t client = fork_into(setting);

	if (!client) {
		become_user(user);
		exec_client(body);
	}
	finish(client);
}

/* Not even the user whom the broker runs as, who knows where that stands. */
TEST(an_ordinary_user_can_open_no_containers_table)
{
	pid_t container;

	init_turns();
	variant = start_broker();
	container = start_container(be_served_for_a_while);
	CHECK(map_table(open_pin(TABLES_DIR "/table1-v" LAYOUT_VERSION))->header.tenant.inode);
	run_as(NOBODY, ON_THE_HOST, look_for_a_containers_table);
	daemon_command("stop");
	run_as(NOBODY, ON_THE_HOST, look_for_a_containers_table);
	end_container(container);
}

static void be_a_stranger(void)
{
	CHECK(status_says("this user may not"));
	be_left_to_the_kernel();
	CHECK_EQ(fetch_table(), -1);
}

static void expect_access(uid_t member, uid_t stranger)
{
	for (enum setting setting = 0; setting < SETTINGS; setting++) {
		run_as(member, setting, be_served_everywhere);
		run_as(stranger, setting, be_a_stranger);
	}
}

TEST(only_the_chosen_group_is_served, .start = "--group 65534")
{
	start_broker();
	expect_access(NOBODY, STRANGER);
}

TEST(the_broker_serves_a_group_that_it_is_not_in, .start = "--group root")
{
	start_broker();
	expect_access(0, NOBODY);
}

static void fetch_before_and_after_leaving_the_group(void)
{
	expect_served();
	CHECK_OK(fetch_table());
	become_user(NOBODY);
	CHECK_EQ(fetch_table(), -1);
}

TEST(a_query_as_root_earns_a_later_user_no_table, .start = "--group root")
{
	start_broker();
	run_client(ON_THE_HOST, fetch_before_and_after_leaving_the_group);
}

/* A new mount has options of its own, and only this case sees it. */
static void mount_proc(const char *options)
{
	CHECK_OK(unshare(CLONE_NEWNS));
	CHECK_OK(mount("proc", "/proc", "proc", 0, options));
}

TEST(under_hidepid_only_root_is_served_and_the_command_says_so)
{
	mount_proc("hidepid=2");
	CHECK_EQ(
		system("bysyscall --hooks $HOOKS | grep -q 'serving root only: /proc has hidepid'"),
		0);
	CHECK_EQ(system("bysyscall status | grep -q 'root only: /proc has hidepid'"), 0);
	start_broker();
	expect_access(0, NOBODY);
}

TEST(under_hidepid_a_group_is_served_only_if_proc_exempts_it)
{
	mount_proc("hidepid=2,gid=65534");
	start_broker();
	daemon_command("--hooks $HOOKS --group 65534");
	CHECK(system("bysyscall status | grep -q 'root only'"));
	expect_access(NOBODY, STRANGER);
	daemon_command("--hooks $HOOKS --group 65533");
	expect_access(0, STRANGER);
}

static void keep_the_old_mapping(void)
{
	const struct table *table = map_table(fetch_table());
	const size_t size = TABLE_SIZE(TENANT_SLOTS);
	char *before = malloc(size);

	be_served_for_a_while();
	memcpy(before, table, size);
	take_turns();
	be_left_to_the_kernel();
	CHECK_EQ(memcmp(before, (const char *)table, size), 0);
	for (size_t i = 0; i < TENANT_SLOTS; i++)
		CHECK_EQ(table->slots[i].pid | table->slots[i].gid.ids[ID_REAL], ID_UNKNOWN);
	free(before);
}

static void be_busy_beside_the_stranger(void)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%u/ns/pid", variant);
	CHECK_OK(setns(open(path, O_RDONLY | O_CLOEXEC), CLONE_NEWPID));
	run_client(ON_THE_HOST, be_busy);
}

static void expect_narrowing_to_hide_new_ids(enum setting setting, task_body *narrow)
{
	const pid_t stranger = fork_into(setting);

	if (!stranger) {
		become_user(STRANGER);
		exec_client(keep_the_old_mapping);
	}
	event_wait(&ready);
	narrow();
	event_post(&go);
	event_wait(&ready);
	variant = stranger;
	finish(start_fork(be_busy_beside_the_stranger));
	event_post(&go);
	finish(stranger);
}

static void choose_a_group(void)
{
	daemon_command("--hooks $HOOKS --group 65534");
}

static void stop_and_choose_a_group(void)
{
	daemon_command("stop");
	choose_a_group();
}

static void hide_processes(void)
{
	mount_proc("hidepid=2");
	daemon_command("--hooks $HOOKS");
}

TEST(a_reload_for_fewer_users_shows_no_new_id_in_the_old_mapping)
{
	prepare();
	expect_narrowing_to_hide_new_ids(ON_THE_HOST, choose_a_group);
}

TEST(a_later_start_for_fewer_users_shows_no_new_id_in_the_old_mapping)
{
	prepare();
	expect_narrowing_to_hide_new_ids(ON_THE_HOST, stop_and_choose_a_group);
}

TEST(a_reload_under_hidepid_shows_no_new_id_in_the_old_mapping)
{
	prepare();
	expect_narrowing_to_hide_new_ids(ON_THE_HOST, hide_processes);
}

TEST(a_reload_under_hidepid_shows_no_new_id_in_a_containers_old_mapping)
{
	prepare();
	expect_narrowing_to_hide_new_ids(IN_A_CONTAINER, hide_processes);
}
