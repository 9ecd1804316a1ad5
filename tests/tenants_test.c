// SPDX-License-Identifier: MIT
/* Each container has a table of its own. The case's first process stays outside, and asks nothing.
 */
#include "control.h"
#include "inquire.h"
#include "support/broker.h"

#define SECRET_ID 54321
#define TABLE_SIZE ((size_t)TENANT_CHUNKS * CHUNK_SIZE)

static task_body *containers_body;

static void prepare(void)
{
	init_turns();
	start_broker();
}

static void enter_and_run(void)
{
	hide_the_hosts_pins();
	confine();
	containers_body();
}

static pid_t start_container(task_body *body)
{
	containers_body = body;
	return start_inline_fork(enter_and_run, CLONE_NEWPID);
}

static void be_served_for_a_while(void)
{
	expect_served();
	take_turns();
}

static void be_left_to_the_kernel(void)
{
	expect_not_bypassed(IDENTITY_GROUPS);
}

/* As the library does, but without it, and with the whole of what the descriptor gives. */
static int fetch_table(void)
{
	const long pin = open_as_the_loader_does(INQUIRY_PIN);
	struct inquiry inquiry = inquiry_about(0);
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
	struct grant grant;
	struct msghdr message = { .msg_iov = &(struct iovec){ &grant, sizeof(grant) },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	int table, socket;

	CHECK_EQ(inquire(pin, &inquiry), ENROL_OK);
	inquiry.enrols = true;
	inquiry.call.thread_pointer = (uintptr_t)__builtin_thread_pointer();
	while (inquire(pin, &inquiry) == ENROL_BUSY)
		continue;
	CHECK_EQ(inquiry.result, ENROL_OK);
	socket = (int)connect_to_broker(0);
	CHECK_EQ(recvmsg(socket, &message, 0), sizeof(grant));
	CHECK_EQ(grant.instance, inquiry.call.instance);
	memcpy(&table, CMSG_DATA((struct cmsghdr *)control), sizeof(table));
	close(socket);
	close((int)pin);
	return table;
}

static const union chunk *map_table(void)
{
	const int fd = fetch_table();
	const union chunk *table = mmap(NULL, TABLE_SIZE, PROT_READ, MAP_SHARED, fd, 0);

	CHECK(table != MAP_FAILED);
	CHECK(mmap(NULL, TABLE_SIZE + CHUNK_SIZE, PROT_READ, MAP_SHARED, fd, 0) == MAP_FAILED);
	CHECK(mmap(NULL, TABLE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) == MAP_FAILED);
	close(fd);
	return table;
}

static void expect_no_marks(const union chunk *table)
{
	const struct marks *marks = (const void *)&table[CHUNK_EXITS];

	for (size_t i = FIRST_MARK; i < MARK_CELLS; i++)
		CHECK_EQ(marks->cells[i].whole, 0);
}

/* For a container's first process, which has had no other thread or child. */
static void expect_only_itself(const union chunk *table)
{
	const struct slot *slots = table[CHUNK_FIRST_SLOTS].slots;

	/* Its own exit is counted whenever a hook might have missed it. */
	for (size_t i = 0; i < EXIT_COUNTERS; i++)
		CHECK(i == 1 || !table[CHUNK_EXITS].counters[i]);
	expect_no_marks(table);
	for (size_t i = 0; i < CHUNK_CELLS; i++)
		CHECK(i == CELL_WATCH_GENERATION || !table[CHUNK_DESCRIPTORS].cells[i]);
	for (size_t i = 0; i < CHUNK_ACTIVITIES; i++)
		CHECK(i == 1 || !table[CHUNK_ACTIVITY].cells[i]);
	CHECK_EQ(slots[0].pid, ID_STORE(1));
	CHECK_EQ(slots[0].ppid, ID_STORE(0));
	for (size_t i = 1; i < CHUNK_SLOTS; i++)
		CHECK_EQ(memcmp(&slots[i], &(struct slot){ 0 }, sizeof(*slots)), 0);
}

static void watch_the_table(void)
{
	const union chunk *table = map_table();

	take_turns();
	expect_only_itself(table);
	CHECK(table[CHUNK_ACTIVITY].activities[1].events);
}

static void nap_served(void)
{
	expect_served();
	usleep(1000);
}

/* Leaves ids, context switches, exits and a filter's mark in whichever table it has. */
static void be_busy(void)
{
	CHECK_OK(sys(SYS_setresgid, SECRET_ID, SECRET_ID, SECRET_ID));
	nap_served();
	for (int i = 0; i < 5; i++) {
		finish(start_fork(nap_served));
		finish_thread(start_thread(nap_served));
	}
	confine();
}

TEST(a_table_shows_nothing_of_the_host_or_of_another_container)
{
	pid_t watcher;

	prepare();
	watcher = start_container(watch_the_table);
	event_wait(&ready);
	finish(start_fork(be_busy));
	finish(start_container(be_busy));
	event_post(&go);
	finish(watcher);
}

static void watch_the_former_table(void)
{
	const union chunk *table = map_table();
	const struct marks *marks = (const void *)&table[CHUNK_EXITS];

	take_turns();
	CHECK_EQ(marks->state, MARKS_FORMER);
	expect_no_marks(table);
	/* The old exit hook may have counted its own exit once more. */
	for (size_t i = 2 * sizeof(__u32); i < CENSUS_ENTRIES; i++)
		CHECK_EQ(marks->census[i], 0);
}

static void be_a_relative_with_more_filters(void)
{
	confine();
	expect_served();
	event_post(&ready);
	pause();
}

TEST(a_former_table_shows_nothing_of_another_container_either)
{
	pid_t watcher;

	prepare();
	watcher = start_container(watch_the_former_table);
	event_wait(&ready);
	start_container(be_a_relative_with_more_filters);
	event_wait(&ready);
	daemon_command("--hooks $HOOKS --slots 64");
	finish(start_fork(be_busy));
	finish(start_container(be_busy));
	event_post(&go);
	finish(watcher);
}

static void find_a_clean_table(void)
{
	expect_only_itself(map_table());
	expect_served();
}

TEST(an_idle_table_is_wiped_and_reused, .start = "--containers 1")
{
	prepare();
	for (int i = 0; i < 5; i++) {
		finish(start_container(be_busy));
		/* The broker closes its copy just after it has sent it. */
		CHECK_EQ(sys(SYS_read, connect_to_broker(0), &(char){ 0 }, 1), 0);
		finish(start_container(find_a_clean_table));
		CHECK_EQ(sys(SYS_read, connect_to_broker(0), &(char){ 0 }, 1), 0);
	}
}

static void wait_for_a_table(void)
{
	be_left_to_the_kernel();
	take_turns();
	expect_served();
}

TEST(a_container_that_finds_no_table_gets_one_when_another_ends, .start = "--containers 1")
{
	pid_t first, second;

	prepare();
	first = start_container(be_served_for_a_while);
	event_wait(&ready);
	second = start_container(wait_for_a_table);
	event_wait(&ready);
	finish(start_fork(expect_served));
	CHECK_OK(kill(first, SIGKILL));
	CHECK_OK(waitpid(first, NULL, 0));
	event_post(&go);
	finish(second);
}

static void keep_the_mapping(void)
{
	take_turns();
}

static void leave_a_child_with_the_mapping(void)
{
	expect_served();
	start_fork(keep_the_mapping);
}

static void have_a_mapping_but_no_slot(void)
{
	finish(start_fork(leave_a_child_with_the_mapping));
	event_post(&ready);
	CHECK_OK(wait(NULL));
	take_turns();
}

TEST(a_table_is_not_reused_while_it_is_mapped, .start = "--containers 1")
{
	prepare();
	start_container(have_a_mapping_but_no_slot);
	event_wait(&ready);
	event_wait(&ready);
	finish(start_container(be_left_to_the_kernel));
	event_post(&go);
	event_wait(&ready);
	finish(start_container(expect_served));
}

static void be_served_now_and_then(void)
{
	finish(start_fork(expect_served));
	take_turns();
	finish(start_fork(expect_served));
}

TEST(a_container_whose_idle_table_was_taken_gets_it_back, .start = "--containers 1")
{
	pid_t first;

	prepare();
	first = start_container(be_served_now_and_then);
	event_wait(&ready);
	finish(start_container(expect_served));
	event_post(&go);
	finish(first);
}

static struct event has_asked;
static unsigned int threads = 1;

static void ask_and_stay(void)
{
	if (++threads <= TENANT_SLOTS)
		expect_served();
	else
		be_left_to_the_kernel();
	event_post(&has_asked);
	pause();
}

static void take_every_slot(void)
{
	event_init(&has_asked);
	expect_served();
	for (unsigned int i = 0; i < TENANT_SLOTS + 20; i++) {
		start_thread(ask_and_stay);
		event_wait(&has_asked);
	}
	take_turns();
}

TEST(one_container_cannot_use_up_anothers_slots_or_the_hosts, .start = "--slots 4")
{
	prepare();
	start_container(take_every_slot);
	event_wait(&ready);
	finish(start_container(expect_served));
	finish(start_fork(expect_served));
}

static void nest_again(void)
{
	expect_served();
	finish(start_fork(expect_served));
	finish(start_inline_fork(expect_served, CLONE_NEWPID));
}

static void nest(void)
{
	finish(start_inline_fork(nest_again, CLONE_NEWPID));
	nest_again();
}

TEST(nested_namespaces_share_their_containers_table, .start = "--containers 1")
{
	prepare();
	finish(start_container(nest));
}

static struct event has_parent, is_orphan;

static void outlive_the_parent(void)
{
	expect_served();
	event_post(&has_parent);
	event_wait(&is_orphan);
	expect_bypassed(IDENTITY_GROUPS);
	event_post(&has_parent);
}

static void leave_an_orphan(void)
{
	start_fork(outlive_the_parent);
	event_wait(&has_parent);
}

static void orphan_by(task_body *parent)
{
	event_init(&has_parent);
	event_init(&is_orphan);
	finish(start_fork(parent));
	event_post(&is_orphan);
	event_wait(&has_parent);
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
	finish(start_container(adopt_in_every_way));
}

static pid_t container;

static void enter_from_outside(void)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/ns/pid", container);
	CHECK_EQ(sys(SYS_setns, open(path, O_RDONLY | O_CLOEXEC), CLONE_NEWPID), 0);
	hide_the_hosts_pins();
	confine();
	leave_an_orphan();
}

TEST(a_process_whose_parent_is_outside_joins_the_containers_table, .start = "--containers 1")
{
	prepare();
	CHECK_OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	container = start_container(be_served_for_a_while);
	event_wait(&ready);
	orphan_by(enter_from_outside);
}

static void be_served_without_a_filter(void)
{
	hide_the_hosts_pins();
	expect_served();
	finish_thread(start_thread(expect_served));
	finish(start_fork(expect_served));
}

TEST(a_container_without_a_filter_is_served)
{
	prepare();
	finish(start_inline_fork(be_served_without_a_filter, CLONE_NEWPID));
}

static void map_ids_and_be_served(void)
{
	hide_the_hosts_pins();
	CHECK_EQ(sys(SYS_unshare, CLONE_NEWUSER), 0);
	write_file("/proc/self/setgroups", "deny");
	write_file("/proc/self/uid_map", "7 0 1");
	write_file("/proc/self/gid_map", "8 0 1");
	confine();
	expect_served();
	CHECK_EQ(getuid(), 7);
}

TEST(a_container_with_a_user_namespace_is_served)
{
	prepare();
	finish(start_inline_fork(map_ids_and_be_served, CLONE_NEWPID));
}

static void ask_the_broker_without_a_slot(void)
{
	CHECK_EQ(sys(SYS_read, connect_to_broker(0), &(char){ 0 }, 1), 0);
}

static void have_only_a_child_served(void)
{
	start_fork(be_served_for_a_while);
	event_wait(&ready);
	ask_the_broker_without_a_slot();
}

TEST(the_broker_gives_nothing_to_a_process_without_a_slot)
{
	prepare();
	finish(start_container(ask_the_broker_without_a_slot));
	finish(start_container(have_only_a_child_served));
}
