// SPDX-License-Identifier: MIT
/*
 * What a hook that does not run in every syscall could miss. Each change is an inline syscall,
 * which no wrapper sees. Each starts from equal ids, because mixed ones would pass by fallback.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/socket.h>
#include <time.h>

#include "../support/int80.h"
#include "../support/test.h"

#define USER 1234 /* not NOBODY, which is also what an unmapped id reads as */
#define FAKE_ERROR 99

static struct sock_filter fail_getpid_code[] = {
	BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getpid, 0, 1),
	BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | FAKE_ERROR),
	BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
};
static const struct sock_fprog fail_getpid = { ARRAY_SIZE(fail_getpid_code), fail_getpid_code };

static struct event ready, go;

static void served(void)
{
	expect_bypassed(IDENTITY_GROUPS);
}

/* Asks often enough to enrol again, so that the next change meets whatever that has stored. */
static void expect_followed(void)
{
	for (int i = 0; i < 10; i++)
		expect_true_ids();
	expect_bypassed(servable_groups());
}

#define CHANGE(call)               \
	do {                       \
		CHECK_OK(call);    \
		expect_followed(); \
	} while (0)

/* Each argument of a setter alone, and then all of them. */
static const long patterns[][3] = { { 7, -1, -1 }, { -1, 7, -1 }, { -1, -1, 7 }, { 7, 7, 7 } };
static long (*make_call)(long number, long a, long b, long c);
static const long *pattern;
static long setter;

static void change_from_equal_ids(void)
{
	served();
	CHANGE(make_call(setter, pattern[0], pattern[1], pattern[2]));
}

static void try_setter(long number, size_t arguments)
{
	setter = number;
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++) {
		pattern = patterns[i];
		if (i < arguments || i == ARRAY_SIZE(patterns) - 1)
			finish(start_fork(change_from_equal_ids));
	}
}

static long native_call(long number, long a, long b, long c)
{
	return sys(number, a, b, c);
}

TEST(every_setter_is_seen)
{
	make_call = native_call;
	try_setter(SYS_setuid, 1);
	try_setter(SYS_setgid, 1);
	try_setter(SYS_setreuid, 2);
	try_setter(SYS_setregid, 2);
	try_setter(SYS_setresuid, 3);
	try_setter(SYS_setresgid, 3);
	try_setter(SYS_setfsuid, 1);
	try_setter(SYS_setfsgid, 1);
}

static void become_user_inline(void)
{
	served();
	CHANGE(sys(SYS_setresgid, USER, USER, USER));
	CHANGE(sys(SYS_setresuid, USER, USER, USER));
}

TEST(refused_setter_leaves_the_thread_served)
{
	become_user_inline();
	CHECK_EQ(sys(SYS_setuid, 0), -EPERM);
	expect_followed();
	CHECK_EQ(sys(SYS_setgid, 0), -EPERM);
	expect_followed();
}

/* None of these checks a capability. */
static void swap_own_ids(long set, long set_two, long set_three)
{
	CHANGE(sys(set_three, 2, 3, 1));
	CHANGE(sys(set_three, -1, 1, 3));
	CHANGE(sys(set, 3));
	CHANGE(sys(set_two, 3, 2));
	CHANGE(sys(set_two, 2, 3));
	CHANGE(sys(set_three, 2, 2, 2));
}

TEST(unprivileged_swaps_among_own_ids_are_seen)
{
	served();
	CHANGE(sys(SYS_setresgid, 1, 2, 3));
	CHANGE(sys(SYS_setresuid, 1, 2, 3));
	swap_own_ids(SYS_setuid, SYS_setreuid, SYS_setresuid);
	swap_own_ids(SYS_setgid, SYS_setregid, SYS_setresgid);
}

TEST(unprivileged_swap_with_only_the_saved_id_is_seen)
{
	served();
	CHANGE(sys(SYS_setresgid, 1, 1, 2));
	CHANGE(sys(SYS_setresuid, 1, 1, 2));
	CHANGE(sys(SYS_setresgid, 2, 2, 2));
	CHANGE(sys(SYS_setresuid, 2, 2, 2));
}

TEST(equal_ids_of_one_kind_are_served_beside_mixed_ones)
{
	struct spy_cell *cell;

	served();
	CHANGE(sys(SYS_setresgid, 1, 2, 3));
	for (int i = 0; i < 10000; i++) {
		cell = spy_begin();
		CHECK_EQ(getuid(), 0);
		if (!spy_end(cell))
			break;
	}
	CHECK_EQ(spy_count(cell, SYS_getuid), 0);
}

static void skip_without_user_namespaces(long result)
{
	if (result == -EPERM || result == -EACCES || result == -ENOSPC)
		skip("ordinary users cannot make user namespaces");
	CHECK_OK(result);
}

static void map_user_to_5(const char *process)
{
	static const char *const files[][2] = { { "setgroups", "deny" },
						{ "uid_map", "5 1234 1" },
						{ "gid_map", "5 1234 1" } };
	char path[64];

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		snprintf(path, sizeof(path), "/proc/%s/%s", process, files[i][0]);
		write_file(path, files[i][1]);
	}
}

TEST(privileged_unshare_is_seen)
{
	served();
	CHECK_OK(sys(SYS_unshare, CLONE_NEWUSER));
	expect_true_ids();
	CHECK_THAT(getuid(), !=, 0);
}

TEST(unprivileged_unshare_is_seen)
{
	become_user_inline();
	CHECK_OK(sys(SYS_prctl, PR_SET_DUMPABLE, 1));
	served();
	skip_without_user_namespaces(sys(SYS_unshare, CLONE_NEWUSER));
	expect_true_ids();
	CHECK_THAT(getuid(), !=, USER);
	map_user_to_5("self");
	served();
	CHECK_EQ(getuid(), 5);
}

static void linger(void)
{
	event_wait(&go);
}

/* The owner of a user namespace needs no privilege to enter it. */
static pid_t make_own_namespace(void)
{
	char name[16];
	long owner;

	event_init(&go);
	become_user_inline();
	CHECK_OK(sys(SYS_prctl, PR_SET_DUMPABLE, 1));
	owner = sys(SYS_clone, CLONE_NEWUSER | SIGCHLD);
	if (!owner) {
		linger();
		_exit(EXIT_SUCCESS);
	}
	skip_without_user_namespaces(owner);
	snprintf(name, sizeof(name), "%ld", owner);
	map_user_to_5(name);
	return (pid_t)owner;
}

static void enter_namespace(long fd, int flags)
{
	served();
	CHANGE(sys(SYS_setns, fd, flags));
	CHECK_EQ(getuid(), 5);
}

TEST(unprivileged_setns_is_seen)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/ns/user", make_own_namespace());
	enter_namespace(open(path, O_RDONLY), 0);
}

TEST(unprivileged_setns_through_a_pidfd_is_seen)
{
	enter_namespace(sys(SYS_pidfd_open, make_own_namespace(), 0), CLONE_NEWUSER);
}

static void expect_the_filters_answer(void)
{
	for (int i = 0; i < 20; i++)
		CHECK_EQ(getpid(), -FAKE_ERROR);
}

static void filter_by_prctl(void)
{
	served();
	CHECK_OK(sys(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &fail_getpid));
	expect_the_filters_answer();
}

static void filter_by_seccomp(void)
{
	served();
	CHECK_OK(sys(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &fail_getpid));
	expect_the_filters_answer();
}

TEST(filter_is_seen_with_and_without_privilege)
{
	finish(start_fork(filter_by_prctl));
	finish(start_fork(filter_by_seccomp));
	become_user_inline();
	CHECK_OK(sys(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1));
	finish(start_fork(filter_by_prctl));
	finish(start_fork(filter_by_seccomp));
}

#ifdef __x86_64__
static void require_int80(void)
{
	signal(SIGSEGV, skip_on_fault);
	int80(20, 0, 0, 0); /* getpid */
	signal(SIGSEGV, SIG_DFL);
	make_call = int80;
}

TEST(every_setter_through_int_0x80_is_seen)
{
	/* By their number of arguments: for uids and gids, of 16 bits and then of 32. */
	static const int numbers[][4] = { { 23, 46, 213, 214 },
					  { 70, 71, 203, 204 },
					  { 164, 170, 208, 210 } };

	require_int80();
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		for (size_t j = 0; j < ARRAY_SIZE(numbers[i]); j++)
			try_setter(numbers[i][j], i + 1);
}

TEST(unshare_through_int_0x80_is_seen)
{
	require_int80();
	served();
	CHECK_OK(int80(310, CLONE_NEWUSER, 0, 0));
	expect_true_ids();
}

TEST(setns_through_int_0x80_is_seen)
{
	long fd;

	require_int80();
	fd = sys(SYS_pidfd_open, make_own_namespace(), 0);
	served();
	CHANGE(int80(346, fd, CLONE_NEWUSER, 0));
	CHECK_EQ(getuid(), 5);
}

static void filter_through_int80(void)
{
	struct {
		uint32_t length, address;
		struct sock_filter code[ARRAY_SIZE(fail_getpid_code)];
	} *low = mmap(NULL, sizeof(*low), PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);

	CHECK(low != MAP_FAILED);
	low->length = fail_getpid.len;
	low->address = (uintptr_t)memcpy(low->code, fail_getpid_code, sizeof(low->code));
	served();
	CHECK_OK(int80(setter, pattern[0], pattern[1], (long)low));
	expect_the_filters_answer();
}

TEST(filter_through_int_0x80_is_seen)
{
	require_int80();
	setter = 172; /* prctl */
	pattern = (const long[]){ PR_SET_SECCOMP, SECCOMP_MODE_FILTER };
	finish(start_fork(filter_through_int80));
	setter = 354; /* seccomp */
	pattern = (const long[]){ SECCOMP_SET_MODE_FILTER, 0 };
	finish(start_fork(filter_through_int80));
	pattern = NULL;
}
#endif

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* A stress runs @rounds times, unless the machine is too slow for that. */
static void repeat(task_body *round, int rounds)
{
	const long deadline = now() + (getenv("IN_GUEST") ? 5000000000 : 2000000000);

	for (int i = 0; i < rounds && now() < deadline; i++)
		round();
}

/* Takes the @index'th of the CPUs that we may use, if there are that many. */
static void use_cpu(int index)
{
	cpu_set_t allowed, one;

	CHECK_OK(sched_getaffinity(0, sizeof(allowed), &allowed));
	CPU_ZERO(&one);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed) && !index--)
			CPU_SET(cpu, &one);
	if (CPU_COUNT(&one))
		CHECK_OK(sched_setaffinity(0, sizeof(one), &one));
}

static _Atomic bool is_racer_ready, is_installing, is_installed;
static long *install_time; /* of the last round, which was another process */
static long head_start;	   /* of the filter over the enrolment; may be negative */

static void spin_for(long nanoseconds)
{
	for (const long end = now() + nanoseconds; now() < end;)
		continue;
}

static void enrol_during_the_install(void)
{
	use_cpu(1);
	is_racer_ready = true;
	while (!is_installing)
		sched_yield();
	spin_for(head_start);
	while (!is_installed)
		(void)getpid();
	expect_the_filters_answer();
}

static void install_during_an_enrolment(void)
{
	const pthread_t racer = start_thread(enrol_during_the_install);
	long start;

	use_cpu(0);
	/* With and without a table that is mapped and a thread that has a slot. */
	if (head_start % 2)
		expect_true_ids();
	while (!is_racer_ready)
		sched_yield();
	is_installing = true;
	spin_for(-head_start);
	start = now();
	CHECK_EQ(sys(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &fail_getpid),
		 0);
	is_installed = true;
	*install_time = now() - start;
	expect_the_filters_answer();
	finish_thread(racer);
}

static void race_once(void)
{
	const long span = *install_time < 5000000 ? *install_time : 5000000;

	head_start = random() % (2 * span + 1) - span;
	finish(start_fork(install_during_an_enrolment));
}

TEST(filter_on_all_threads_beats_an_enrolment, .prefix = "BYSYSCALL_ENROL=first")
{
	install_time = mmap(NULL, sizeof(*install_time), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(install_time != MAP_FAILED);
	srandom(test_seed());
	served();
	repeat(race_once, 600);
	/* The announcement of each of those processes has gone with it. */
	served();
	finish_thread(start_thread(served));
}

static void change_gid(void)
{
	const long gid = sys(SYS_getgid) ^ 1;

	CHECK_OK(sys(SYS_setresgid, gid, gid, gid));
	CHECK_EQ(getgid(), gid);
}

static void stay_in_the_creds_hook(void)
{
	served();
	event_post(&ready);
	for (long gid = 0;; gid ^= 1)
		sys(SYS_setresgid, gid, gid, gid);
}

/* A socket's filter is allocated as a seccomp filter is, and can be replaced without end. */
static void stay_in_the_filter_hook(void)
{
	const int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
	static struct sock_filter accept_all = BPF_STMT(BPF_RET | BPF_K, -1);
	const struct sock_fprog program = { 1, &accept_all };

	served();
	event_post(&ready);
	for (;;) {
		sys(SYS_setsockopt, fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program));
		sys(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL);
	}
}

static unsigned int *served_rounds;

/* Takes a slot if it can, lets the victim run, and wakes in the middle of whatever that does. */
static void preempt_the_victim(void)
{
	const struct timespec nap = { .tv_nsec = getenv("IN_GUEST") ? 500000 : 30000 };
	bool is_served = false;

	for (int i = 0; i < 20 && !is_served; i++) {
		struct spy_cell *cell = spy_begin();

		(void)(getgid() + getpid());
		is_served = spy_proves_bypass(cell);
	}
	*served_rounds += is_served;
	nanosleep(&nap, NULL);
}

static void preempt_and_change_gid(void)
{
	preempt_the_victim();
	change_gid();
}

static void preempt_and_filter(void)
{
	preempt_the_victim();
	CHECK_OK(sys(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &fail_getpid));
	expect_the_filters_answer();
}

static void preempt_and_filter_a_child(void)
{
	finish(start_fork(preempt_and_filter));
}

/* The kernel skips a hook on a CPU where another task was preempted inside it. */
static void stress_preemption(task_body *victim_body, task_body *round, int rounds)
{
	pid_t victim;

	served_rounds = mmap(NULL, sizeof(*served_rounds), PROT_READ | PROT_WRITE,
			     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(served_rounds != MAP_FAILED);
	event_init(&ready);
	use_cpu(0);
	victim = start_fork(victim_body);
	event_wait(&ready);
	/* Where real time is refused, the next best is to outweigh the victim. */
	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }))
		CHECK_OK(sched_setscheduler(victim, SCHED_IDLE, &(struct sched_param){ 0 }));
	repeat(round, rounds);
	CHECK_OK(kill(victim, SIGKILL));
	CHECK_EQ(waitpid(victim, NULL, 0), victim);
	CHECK_THAT(*served_rounds, >, 0);
	served();
}

TEST(task_preempted_in_a_hook_hides_no_change_of_ids, .prefix = "BYSYSCALL_ENROL=first")
{
	stress_preemption(stay_in_the_creds_hook, preempt_and_change_gid, 10000);
}

TEST(task_preempted_in_a_hook_hides_no_change_without_cputime, .start = "--calls pid,creds",
     .prefix = "BYSYSCALL_ENROL=first")
{
	stress_preemption(stay_in_the_creds_hook, preempt_and_change_gid, 10000);
}

TEST(task_preempted_in_a_hook_hides_no_filter, .start = "--calls pid,creds",
     .prefix = "BYSYSCALL_ENROL=first")
{
	stress_preemption(stay_in_the_filter_hook, preempt_and_filter_a_child, 2000);
}
