// SPDX-License-Identifier: MIT
/* The call that enrols a thread: whom it serves, and whom it does not believe. */
#include <linux/bpf.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "../support/test.h"
#include "abi/connect.h"

#define JAIL SCRATCH "/jail"
#define RUN "LD_PRELOAD= bysyscall run "

static struct event ready, go;

static void served(void)
{
	expect_bypassed(IDENTITY_GROUPS);
}

static void enter_jail(void)
{
	mkdir(JAIL, 0755);
	CHECK_OK(chroot(JAIL));
	CHECK_OK(chdir("/"));
	CHECK_EQ(access(PUBLIC_DIR, F_OK), -1);
}

/* Without /proc. */
static int open_descriptors(void)
{
	int count = 0;

	for (int fd = 0; fd < 1024; fd++)
		count += sys(SYS_fcntl, fd, F_GETFD) >= 0;
	return count;
}

static void served_with_a_thread(void)
{
	served();
	finish_thread(start_thread(served));
}

/* As haproxy's do. */
static void be_a_worker(void)
{
	const int descriptors = open_descriptors();

	enter_jail();
	become_user(NOBODY);
	served_with_a_thread();
	finish(start_fork(served_with_a_thread));
	CHECK_EQ(open_descriptors(), descriptors);
}

/* Before and after the master has asked anything. */
static void run_workers(void)
{
	finish(start_fork(be_a_worker));
	served();
	finish(start_fork(be_a_worker));
	be_a_worker();
}

TEST(workers_that_chroot_are_served)
{
	run_workers();
}

TEST(workers_that_leave_the_daemons_group_are_served, .start = "--group root")
{
	run_workers();
}

TEST(workers_that_chroot_are_served_by_the_io_library, .prefix = RUN "--io batch --")
{
	run_workers();
}

#ifdef __x86_64__
TEST(workers_that_chroot_are_served_under_raw, .prefix = RUN "--raw --")
{
	run_workers();
}
#endif

static void hide_the_pins_and_linger(void)
{
	CHECK_OK(sys(SYS_unshare, CLONE_NEWNS));
	CHECK_OK(mount("none", "/run", "tmpfs", 0, NULL));
	event_post(&ready);
	event_wait(&go);
}

TEST(server_that_enters_other_mounts_is_served)
{
	pid_t owner;

	event_init(&ready);
	event_init(&go);
	owner = start_fork(hide_the_pins_and_linger);
	event_wait(&ready);
	expect_true_ids();
	CHECK_OK(setns((int)sys(SYS_pidfd_open, owner, 0), CLONE_NEWNS));
	CHECK_EQ(access(PUBLIC_DIR, F_OK), -1);
	served_with_a_thread();
}

TEST(wrappers_keep_the_calls_error)
{
	CHECK_EQ(unshare(-1), -1);
	CHECK_EQ(errno, EINVAL);
	CHECK_EQ(mlockall(-1), -1);
	CHECK_EQ(errno, EINVAL);
}

TEST(vfork_child_that_chroots_leaves_its_parent_served)
{
	finish(start_vfork(enter_jail));
	served();
	finish(start_vfork(enter_jail));
	served_with_a_thread();
}

TEST(chroot_without_a_daemon_gives_true_answers, .start = STOPPED)
{
	enter_jail();
	expect_not_bypassed(IDENTITY_GROUPS);
}

static void be_left_in_jail(void)
{
	enter_jail();
	served();
	event_post(&ready);
	event_wait(&go);
	become_user(NOBODY);
	served_with_a_thread();
	finish(start_fork(served));
}

TEST(a_worker_in_a_jail_is_served_by_the_next_daemon)
{
	pid_t worker;

	event_init(&ready);
	event_init(&go);
	worker = start_fork(be_left_in_jail);
	event_wait(&ready);
	daemon_command("stop");
	daemon_command("--hooks $HOOKS --slots 64");
	event_post(&go);
	finish(worker);
}

/* If a hook was preempted just then, the thread has made the real call too. */
static void enrol_with_two_calls(void)
{
	struct spy_cell *cell = spy_begin();
	unsigned int syscalls;

	errno = 0;
	(void)getpid();
	syscalls = spy_end(cell);
	CHECK_EQ(errno, 0);
	CHECK_EQ(syscalls, 2 * spy_count(cell, SYS_wait4) + spy_count(cell, SYS_getpid));
	CHECK(spy_count(cell, SYS_wait4) == 1 || getenv("IN_GUEST"));
	served();
}

static void do_nothing(void)
{
}

TEST(an_enrolment_takes_two_syscalls_and_reaps_no_child, .prefix = "BYSYSCALL_ENROL=first")
{
	const pid_t child = start_fork(do_nothing);

	CHECK_OK(waitid(P_PID, child, &(siginfo_t){ 0 }, WEXITED | WNOWAIT));
	enrol_with_two_calls();
	finish_thread(start_thread(enrol_with_two_calls));
	finish(start_fork(enrol_with_two_calls));
	finish(child);
}

static long open_table(void)
{
	union bpf_attr attr = { .pathname = (uintptr_t)PUBLIC_TABLE };

	return sys(SYS_bpf, BPF_OBJ_GET, &attr, sizeof(attr));
}

static const struct table_header *header;

static void map_header(void)
{
	header = mmap(NULL, sizeof(*header), PROT_READ, MAP_SHARED, (int)open_table(), 0);
	CHECK(header != MAP_FAILED);
}

/* As the library's own word, which a fork wipes, and what it held when the key was drawn. */
static uint64_t epoch, requests_epoch;

static bool is_answered(uint64_t password, unsigned int reply_cell)
{
	const struct enrol_request request = { { random(), random() },
					       reply_cell,
					       password,
					       .epoch_address = (uintptr_t)&epoch,
					       .epoch = requests_epoch,
					       .thread_pointer =
						       (uintptr_t)__builtin_thread_pointer(),
					       .watched_fd = NO_WATCH };
	const struct tagged_reply *tagged = &header->replies[reply_cell % REPLY_CELLS];

	CHECK_EQ(sys(SYS_wait4, ENROL_PID, NULL, WNOHANG, NULL, &request), -ECHILD);
	return tagged->tag == reply_tag(tagged, request.key);
}

static void call_until_answered(unsigned int reply_cell)
{
	for (int tries = 0; !is_answered(header->password, reply_cell); tries++)
		CHECK_THAT(tries, <, 100000);
}

TEST(a_call_with_a_wrong_password_is_ignored)
{
	map_header();
	CHECK(!is_answered(0, 1));
	for (int bit = 0; bit < 64; bit++)
		CHECK(!is_answered(header->password ^ 1ULL << bit, bit));
	CHECK_EQ(sys(SYS_wait4, ENROL_PID, NULL, WNOHANG, NULL, NULL), -ECHILD);
	call_until_answered(-1);
}

/* Its parent has the same key, and would take the reply for its own. */
TEST(a_request_that_a_fork_has_copied_is_ignored)
{
	map_header();
	epoch = requests_epoch = 1ULL << 40;
	call_until_answered(0);
	epoch = 0;
	CHECK(!is_answered(header->password, 0));
	/* The child has since drawn an epoch of its own. */
	epoch = 2 * requests_epoch;
	CHECK(!is_answered(header->password, 0));
}

TEST(user_outside_the_group_cannot_read_the_password, .start = "--group root")
{
	become_user(NOBODY);
	CHECK_EQ(open_table(), -EACCES);
}

static void fill_every_reply_cell(void)
{
	become_user(NOBODY);
	for (unsigned int i = 0; i < REPLY_CELLS; i++)
		call_until_answered(i);
	event_post(&ready);
	event_wait(&go);
}

/* Puts a copy in place of the library's header, as if a stranger overwrote each reply in time. */
static void freeze_the_librarys_reply_cells(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	struct table_header *found = NULL;
	char line[512];
	void *start;

	while (fgets(line, sizeof(line), maps))
		if (strstr(line, "bpf-map") && sscanf(line, "%p", &start) == 1 && start != header &&
		    ((struct table_header *)start)->password == header->password)
			found = start;
	fclose(maps);
	CHECK(found);
	CHECK(mmap(found, sizeof(*found), PROT_READ | PROT_WRITE,
		   MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == found);
	*found = *header;
	found->unseen = 0;
}

static void not_served(void)
{
	expect_not_bypassed(IDENTITY_GROUPS);
}

TEST(strangers_reply_is_never_believed)
{
	event_init(&ready);
	event_init(&go);
	served_with_a_thread();
	map_header();
	start_fork(fill_every_reply_cell);
	event_wait(&ready);
	freeze_the_librarys_reply_cells();
	finish_thread(start_thread(not_served));
	finish(start_fork(not_served));
}
