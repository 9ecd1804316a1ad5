// SPDX-License-Identifier: MIT
/* Enrolment without the pins: whom it serves, and whom it does not believe. */
#include <linux/bpf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "doorbell.h"
#include "support/test.h"

#define JAIL SCRATCH "/jail"
#define FIRST "BYSYSCALL_ENROL=first "
#define HOT "BYSYSCALL_ENROL=hot "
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

TEST(workers_that_chroot_are_served, .prefix = FIRST)
{
	run_workers();
}

TEST(workers_that_chroot_before_they_are_hot_are_served, .start = "--group root", .prefix = HOT)
{
	run_workers();
}

TEST(workers_that_chroot_are_served_by_the_io_library, .prefix = HOT RUN "--io batch --")
{
	run_workers();
}

#ifdef __x86_64__
TEST(workers_that_chroot_are_served_under_raw, .prefix = FIRST RUN "--raw --")
{
	run_workers();
}

TEST(workers_that_chroot_before_they_are_hot_are_served_under_raw, .prefix = HOT RUN "--raw --")
{
	run_workers();
}
#endif

TEST(chroot_by_number_is_prepared_for, .prefix = HOT)
{
	mkdir(JAIL, 0755);
	CHECK_OK(syscall(SYS_chroot, JAIL));
	served_with_a_thread();
}

static void hide_the_pins_and_linger(void)
{
	CHECK_OK(sys(SYS_unshare, CLONE_NEWNS));
	CHECK_OK(mount("none", "/run", "tmpfs", 0, NULL));
	event_post(&ready);
	event_wait(&go);
}

TEST(server_that_enters_other_mounts_is_served, .prefix = HOT)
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
	CHECK_EQ(chroot(SCRATCH "/missing"), -1);
	CHECK_EQ(errno, ENOENT);
	CHECK_EQ(setns(-1, 0), -1);
	CHECK_EQ(errno, EBADF);
	CHECK_EQ(unshare(-1), -1);
	CHECK_EQ(errno, EINVAL);
	become_user(NOBODY);
	CHECK_EQ(seteuid(0), -1);
	CHECK_EQ(errno, EPERM);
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
	expect_true_ids();
	finish(start_fork(expect_true_ids));
	finish_thread(start_thread(expect_true_ids));
}

static void served_in_jail(void)
{
	enter_jail();
	served_with_a_thread();
}

TEST(new_daemon_leaves_old_doorbells_unanswered, .prefix = FIRST)
{
	pid_t worker;

	event_init(&ready);
	event_init(&go);
	served_with_a_thread();
	worker = start_fork(be_left_in_jail);
	event_wait(&ready);
	daemon_command("--hooks $HOOKS --slots 64");
	event_post(&go);
	finish(worker);
	/* Where the pins are in reach, the new doorbell takes the old one's place. */
	finish(start_fork(served_in_jail));
}

static void enrol_by_ringing(void)
{
	struct spy_cell *cell = spy_begin();

	errno = 0;
	(void)getpid();
	spy_end(cell);
	CHECK_EQ(errno, 0);
	CHECK_EQ(spy_count(cell, SYS_wait4), 1);
	CHECK_EQ(spy_count(cell, SYS_bpf), 0);
	served();
}

static void do_nothing(void)
{
}

TEST(third_enrolment_needs_no_pin_and_reaps_no_child, .prefix = FIRST)
{
	const pid_t child = start_fork(do_nothing);

	CHECK_OK(waitid(P_PID, child, &(siginfo_t){ 0 }, WEXITED | WNOWAIT));
	served_with_a_thread();
	finish_thread(start_thread(enrol_by_ringing));
	finish(start_fork(enrol_by_ringing));
	finish(child);
}

TEST(doorbell_is_answered_without_cputime, .start = "--calls pid,creds")
{
	served_in_jail();
}

#define KILL(name)                                             \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)

static void forbid_ringing(void)
{
	static struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)), KILL(wait4),
		KILL(getrandom), KILL(bpf), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
	};
	const struct sock_fprog filter = { ARRAY_SIZE(code), code };

	CHECK_OK(sys(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter));
	enter_jail();
	become_user(NOBODY);
	expect_not_bypassed(IDENTITY_GROUPS);
}

TEST(filtered_worker_neither_prepares_nor_rings, .prefix = FIRST)
{
	finish(start_fork(forbid_ringing));
	served_with_a_thread();
	finish(start_fork(forbid_ringing));
}

static long open_doorbell(void)
{
	union bpf_attr attr = { .pathname = (uintptr_t)PUBLIC_DOORBELL };

	return sys(SYS_bpf, BPF_OBJ_GET, &attr, sizeof(attr));
}

static const struct doorbell *bell;

static void map_doorbell(void)
{
	bell = mmap(NULL, sizeof(*bell), PROT_READ, MAP_SHARED, (int)open_doorbell(), 0);
	CHECK(bell != MAP_FAILED);
}

static bool is_answered(uint64_t password, unsigned int mailbox)
{
	struct ring ring = { .password = password, .key = { random(), random() } };

	ring.mailbox = mailbox;
	ring.call.thread_pointer = (uintptr_t)__builtin_thread_pointer();
	CHECK_EQ(sys(SYS_wait4, DOORBELL_PID, NULL, WNOHANG, NULL, &ring), -ECHILD);
	return bell->mailboxes[mailbox % MAILBOXES].tag ==
	       mailbox_tag(&bell->mailboxes[mailbox % MAILBOXES], ring.key);
}

TEST(ring_with_a_wrong_password_is_ignored)
{
	daemon_command("stop");
	daemon_command("--hooks $HOOKS");
	map_doorbell();
	CHECK(!is_answered(0, 1));
	for (int bit = 0; bit < 64; bit++)
		CHECK(!is_answered(bell->password ^ 1ULL << bit, bit));
	CHECK_EQ(sys(SYS_wait4, DOORBELL_PID, NULL, WNOHANG, NULL, NULL), -ECHILD);
	for (int i = 0; i < MAILBOXES; i++)
		CHECK_EQ(bell->mailboxes[i].tag, 0);

	CHECK(is_answered(bell->password, -1));
	CHECK_EQ(bell->mailboxes[MAILBOXES - 1].reply.thread_pointer, 0);
}

TEST(ordinary_user_cannot_write_the_doorbell)
{
	become_user(NOBODY);
	map_doorbell();
	CHECK_EQ(mprotect((void *)bell, sizeof(*bell), PROT_READ | PROT_WRITE), -1);
	CHECK(mmap(NULL, sizeof(*bell), PROT_READ | PROT_WRITE, MAP_SHARED, (int)open_doorbell(),
		   0) == MAP_FAILED);
}

TEST(user_outside_the_group_cannot_read_the_password, .start = "--group root")
{
	become_user(NOBODY);
	CHECK_EQ(open_doorbell(), -EACCES);
}

static void fill_every_mailbox(void)
{
	become_user(NOBODY);
	for (unsigned int i = 0; i < MAILBOXES; i++)
		CHECK(is_answered(bell->password, i));
	event_post(&ready);
	event_wait(&go);
}

/* Puts a copy in place of the library's mapping, as if a stranger overwrote each reply in time. */
static void freeze_the_librarys_doorbell(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	struct doorbell *found = NULL;
	char line[512];
	void *start;

	while (fgets(line, sizeof(line), maps))
		if (strstr(line, "bpf-map") && sscanf(line, "%p", &start) == 1 && start != bell &&
		    *(__u64 *)start == bell->password)
			found = start;
	fclose(maps);
	CHECK(found);
	CHECK(mmap(found, sizeof(*found), PROT_READ | PROT_WRITE,
		   MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == found);
	*found = *bell;
}

static void not_served(void)
{
	expect_not_bypassed(IDENTITY_GROUPS);
}

TEST(strangers_reply_is_never_believed, .prefix = FIRST)
{
	event_init(&ready);
	event_init(&go);
	served_with_a_thread();
	map_doorbell();
	start_fork(fill_every_mailbox);
	event_wait(&ready);
	freeze_the_librarys_doorbell();
	/* By the pins, while there are any. */
	finish_thread(start_thread(served));
	enter_jail();
	finish_thread(start_thread(not_served));
	finish(start_fork(not_served));
}
