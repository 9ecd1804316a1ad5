// SPDX-License-Identifier: MIT
/* The library never harms its host. */
#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "../support/test.h"

static void served(void)
{
	expect_bypassed(IDENTITY_GROUPS);
}

static void first_call_leaves_no_trace(void)
{
	int descriptors = count_descriptors();
	sigset_t mask;

	sigemptyset(&mask);
	sigaddset(&mask, SIGUSR1);
	sigprocmask(SIG_SETMASK, &mask, NULL);
	errno = EDOM;
	expect_true_ids();
	CHECK_EQ(errno, EDOM);
	CHECK_EQ(count_descriptors(), descriptors);
	sigprocmask(SIG_SETMASK, NULL, &mask);
	CHECK(sigismember(&mask, SIGUSR1) && !sigismember(&mask, SIGUSR2));
	CHECK(!dlerror());
}

TEST(enrolment_keeps_errno_descriptors_and_signal_mask)
{
	first_call_leaves_no_trace();
	served();
}

TEST(survives_closed_descriptors)
{
	served();
	CHECK_OK(close_range(3, ~0U, 0));
	served();
	finish_thread(start_thread(served));
	finish(start_fork(served));
}

TEST(survives_having_no_descriptor_to_spare)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, limit.rlim_max }));
	served();
}

TEST(survives_chroot)
{
	served();
	CHECK_OK(chroot(SCRATCH));
	served();
	finish_thread(start_thread(served));
	finish(start_fork(served));
	become_user(NOBODY);
	served();
}

TEST(first_call_after_an_inline_chroot_is_served)
{
	CHECK_OK(sys(SYS_chroot, SCRATCH));
	served();
}

static long mapped_bytes(void)
{
	FILE *sizes = fopen("/proc/self/statm", "re");
	char pages[32];

	CHECK(fgets(pages, sizeof(pages), sizes));
	fclose(sizes);
	return strtol(pages, NULL, 10) * getpagesize();
}

/* The limit has room for all but the bulk of the table. */
static void lock_under_a_limit(bool by_number)
{
	const rlim_t limit = mapped_bytes() - (3 << 20);

	if (getenv("WRAPPER") || getenv("BYSYSCALL_ENROL"))
		skip("the process may not have mapped the host's table");
	served();
	CHECK_OK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ limit, limit }));
	become_user(NOBODY);
	errno = EDOM;
	CHECK_OK(by_number ? syscall(SYS_mlockall, MCL_CURRENT) : mlockall(MCL_CURRENT));
	CHECK_EQ(errno, EDOM);
	served();
	finish(start_fork(served));
}

TEST(the_table_does_not_keep_a_program_from_locking_its_memory, .start = "--slots 66560")
{
	lock_under_a_limit(false);
}

TEST(the_table_does_not_keep_a_program_from_locking_by_number, .start = "--slots 66560")
{
	lock_under_a_limit(true);
}

static void ask_with_cancellation_pending(void)
{
	pthread_cancel(pthread_self());
	served();
}

TEST(enrolment_is_no_cancellation_point)
{
	void *result;

	pthread_join(start_thread(ask_with_cancellation_pending), &result);
	CHECK(result != PTHREAD_CANCELED);
}

static volatile sig_atomic_t signals;

static void interrupt_often(void (*handler)(int))
{
	/* Rearmed by each handler, so that a slow machine still gets work done between them. */
	signal(SIGALRM, handler);
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 20 + signals % 200 }, NULL);
}

static void ask_and_revoke(int signal)
{
	(void)signal;
	expect_true_ids();
	finish(start_vfork(expect_true_ids));
	signals++;
	interrupt_often(ask_and_revoke);
}

TEST(handlers_may_ask_and_lose_the_slot_under_a_reader)
{
	interrupt_often(ask_and_revoke);
	while (signals < 300)
		expect_true_ids();
}

static void flip_gids(int signal)
{
	long id = ++signals;

	(void)signal;
	sys(SYS_setresgid, id, id, id);
	interrupt_often(flip_gids);
}

TEST(getresgid_is_never_torn_by_a_handler)
{
	gid_t real, effective, saved;

	served();
	interrupt_often(flip_gids);
	while (signals < 2000) {
		getresgid(&real, &effective, &saved);
		CHECK(real == effective && real == saved);
	}
}

static volatile sig_atomic_t is_child;

static void fork_and_return(int signal)
{
	long child = sys(SYS_clone, SIGCHLD);

	(void)signal;
	is_child = !child;
	if (is_child)
		return;
	finish((pid_t)child);
	signals++;
	interrupt_often(fork_and_return);
}

TEST(child_forked_in_a_handler_returns_to_true_answers)
{
	interrupt_often(fork_and_return);
	while (signals < 200 && !is_child)
		getpid();
	signal(SIGALRM, SIG_IGN);
	served();
}

TEST(failed_enrolment_keeps_errno_descriptors_and_signal_mask, .start = STOPPED)
{
	first_call_leaves_no_trace();
}
