// SPDX-License-Identifier: MIT
/*
 * The kernel skips a hook on a CPU where another task was preempted inside it. Here, victims keep
 * one hook busy, and a task with a real-time priority wakes at random and does all that the hooks
 * watch. Its answers must be right, and the table must afterwards be as it was.
 */
#include <glob.h>
#include <sys/resource.h>
#include <time.h>

#include "../support/filters.h"
#include "../support/tables.h"

#define VICTIMS 2
#define FAKE_ERROR 99
#define ENOUGH_SKIPS 20
#define LEAST_ROUNDS 200
#define MOST_SECONDS (getenv("IN_GUEST") ? 15 : 3)

static struct {
	bool is_over;
	unsigned int served_rounds;
} * shared;

static void *join_nothing(void *unused)
{
	return unused;
}

static void ask(void)
{
	CHECK_EQ(getpid(), sys(SYS_getpid));
	CHECK_EQ(gettid(), sys(SYS_gettid));
	CHECK_EQ(getppid(), sys(SYS_getppid));
	CHECK_EQ(getgid(), sys(SYS_getgid));
}

static void start_and_end_a_thread(void)
{
	finish_thread(start_thread(ask));
}

static void start_and_end_a_process(void)
{
	finish(start_fork(ask));
}

static void run_true(void)
{
	ask();
	execve("/bin/true", (char *[]){ "true", NULL }, (char *[]){ NULL });
	CHECK(!"exec");
}

static void exec_a_program(void)
{
	finish(start_fork(run_true));
}

static void wait_for_nobody(void)
{
	CHECK_EQ(sys(SYS_wait4, -1, NULL, WNOHANG, NULL), -ECHILD);
}

static void change_gid(void)
{
	const long gid = sys(SYS_getgid) + 1;

	ask();
	CHECK_OK(sys(SYS_setresgid, gid, gid, gid));
	ask();
}

/* Each back end's hook on filters runs for one of these, and none installs a filter. */
static void pretend_to_filter(void)
{
	static struct sock_filter accept_all = BPF_STMT(BPF_RET | BPF_K, -1);
	static int fd;

	fd = fd ?: socket(AF_UNIX, SOCK_DGRAM, 0);
	sys(SYS_setsockopt, fd, SOL_SOCKET, SO_ATTACH_FILTER,
	    &((struct sock_fprog){ 1, &accept_all }), sizeof(struct sock_fprog));
	sys(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL);
	sys(SYS_prctl, PR_GET_DUMPABLE);
}

static void add_filter(int number, __u32 action, unsigned int flags)
{
	struct filter filter = { 0 };

	emit_load(&filter, NUMBER_AT);
	emit_rule(&filter, number, action);
	emit_return(&filter, SECCOMP_RET_ALLOW);
	CHECK_EQ(install_inline(&filter, flags), 0);
}

static void nap(void)
{
	const long longest = getenv("IN_GUEST") ? 1000000 : 60000;

	nanosleep(&(struct timespec){ .tv_nsec = longest / 2 + random() % longest }, NULL);
}

static bool is_served_within_the_back_off(void)
{
	for (int i = 0; i < 4200; i++)
		if (getpid_is_bypassed())
			return true;
	return false;
}

/* Each nap ends in the middle of whatever a victim is doing. */
static void do_everything(void)
{
	struct spy_cell *cell;
	pthread_t other;

	ask();
	cell = spy_begin();
	(void)getpid();
	shared->served_rounds += spy_proves_bypass(cell);
	nap();
	change_gid();
	nap();
	start_and_end_a_thread();
	CHECK_EQ(pthread_create(&other, NULL, join_nothing, NULL), 0);
	nap();
	add_filter(SYS_getppid, SECCOMP_RET_ERRNO | FAKE_ERROR, SECCOMP_FILTER_FLAG_TSYNC);
	CHECK_EQ(getppid(), -FAKE_ERROR);
	finish_thread(other);
	/* A victim that we have preempted inside a hook stays there until we sleep. */
	for (int naps = 0; !is_served_within_the_back_off(); naps++, nap())
		CHECK_THAT(naps, <, 200);
	nap();
}

static void exec_after_a_nap(void)
{
	ask();
	nap();
	exec_next_stage();
}

/* In a new image, or the victims would be of its fork group, and could not enrol either. */
static void forbid_enrolment(void)
{
	siginfo_t child;

	nap();
	add_filter(SYS_wait4, SECCOMP_RET_KILL_PROCESS, 0);
	change_gid();
	nap();
	CHECK_OK(waitid(P_PID, start_fork(change_gid), &child, WEXITED));
	CHECK(child.si_code == CLD_EXITED && !child.si_status);
}

static unsigned long skips_so_far(void)
{
	unsigned long skips = 0;
	glob_t pins;

	CHECK_EQ(glob("/sys/fs/bpf/bysyscall/{on,before,after}_*", GLOB_BRACE, NULL, &pins), 0);
	for (size_t i = 0; i < pins.gl_pathc; i++) {
		struct bpf_link_info link = { 0 };
		struct bpf_prog_info program = { 0 };
		union bpf_attr about = { .info = { open_pin(pins.gl_pathv[i]), sizeof(link),
						   (uintptr_t)&link } };

		CHECK_OK(sys(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &about, sizeof(about.info)));
		close((int)about.info.bpf_fd);
		about.info.bpf_fd =
			sys(SYS_bpf, BPF_PROG_GET_FD_BY_ID, &link.prog_id, sizeof(link.prog_id));
		about.info.info_len = sizeof(program);
		about.info.info = (uintptr_t)&program;
		CHECK_OK(sys(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &about, sizeof(about.info)));
		close((int)about.info.bpf_fd);
		skips += program.recursion_misses;
	}
	globfree(&pins);
	return skips;
}

static task_body *victims_work;
static unsigned long earlier_skips;

static void be_a_victim(void)
{
	while (!__atomic_load_n(&shared->is_over, __ATOMIC_RELAXED))
		victims_work();
}

static bool never_preempts_hooks(void)
{
	return !system("grep -Eqw 'preempt=(none|voluntary)' /proc/cmdline || ! uname -v | grep -q "
		       "PREEMPT");
}

static void disturb_the_victims(void)
{
	const unsigned long wanted_skips = never_preempts_hooks() ? 0 : ENOUGH_SKIPS;
	const time_t end = time(NULL) + MOST_SECONDS;

	/* Where real time is refused, the next best is to outweigh the victims. */
	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }))
		CHECK_OK(setpriority(PRIO_PROCESS, 0, -20));
	for (int round = 1; time(NULL) < end; round++) {
		srandom(test_seed() + round);
		finish(start_fork(round % 8 ? do_everything : exec_after_a_nap));
		if (!(round % LEAST_ROUNDS) && skips_so_far() >= earlier_skips + wanted_skips)
			break;
	}
	__atomic_store_n(&shared->is_over, true, __ATOMIC_RELAXED);
}

static int taken_slots(const struct table *table)
{
	int count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(table->header.taken_slots); i++)
		count += __builtin_popcountll(table->header.taken_slots[i]);
	return count;
}

static void served(void)
{
	expect_bypassed(GROUP_PID);
}

static void skip_hooks_in(task_body *work)
{
	const struct table *table = map_table(open_pin(PUBLIC_TABLE));
	pid_t victims[VICTIMS];
	cpu_set_t cpu;

	shared = mmap(NULL, sizeof(*shared), READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(shared != MAP_FAILED);
	CPU_ZERO(&cpu);
	CPU_SET(sched_getcpu(), &cpu);
	CHECK_OK(sched_setaffinity(0, sizeof(cpu), &cpu));
	served();
	earlier_skips = skips_so_far();

	victims_work = work;
	for (int i = 0; i < VICTIMS; i++)
		victims[i] = start_fork(be_a_victim);
	finish(start_fork(disturb_the_victims));
	for (int i = 0; i < VICTIMS; i++)
		finish(victims[i]);

	CHECK_THAT(shared->served_rounds, >, 0);
	finish(start_fork(served));
	served();
	CHECK_EQ(taken_slots(table), 1);
	if (skips_so_far() == earlier_skips)
		skip("the answers were right, but the kernel skipped no hook");
}

#define SKIPPING(event, work)                               \
	TEST(a_skipped_hook_on_##event##_costs_only_misses) \
	{                                                   \
		if (exec_stage())                           \
			forbid_enrolment();                 \
		else                                        \
			skip_hooks_in(work);                \
	}

SKIPPING(threads, start_and_end_a_thread)
SKIPPING(processes, start_and_end_a_process)
SKIPPING(execs, exec_a_program)
SKIPPING(waits, wait_for_nobody)
SKIPPING(credentials, change_gid)
SKIPPING(filters, pretend_to_filter)
