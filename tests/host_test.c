// SPDX-License-Identifier: MIT
/* The library never harms its host. */
#include <dlfcn.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "inquiry.h"
#include "support/test.h"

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
	expect_not_bypassed(IDENTITY_GROUPS);
	CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));
	served();
}

TEST(survives_chroot)
{
	served();
	CHECK_OK(chroot(SCRATCH));
	served();
	finish_thread(start_thread(expect_true_ids));
	finish(start_fork(expect_true_ids));
	become_user(NOBODY);
	served();
}

TEST(first_call_after_an_inline_chroot_falls_back)
{
	CHECK_OK(sys(SYS_chroot, SCRATCH));
	expect_not_bypassed(IDENTITY_GROUPS);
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

static int librarys_fd;

/* As the children of a handler would, which each return to read it. */
static void read_to_the_end(int signal)
{
	char byte;

	(void)signal;
	while (sys(SYS_read, librarys_fd, &byte, 1) == 1)
		continue;
	signals++;
}

static void read_before_the_library(const char *pin)
{
	int watcher = inotify_init();

	signal(SIGIO, read_to_the_end);
	CHECK_OK(inotify_add_watch(watcher, pin, IN_OPEN));
	CHECK_OK(fcntl(watcher, F_SETOWN, sys(SYS_getpid)) | fcntl(watcher, F_SETFL, O_ASYNC));
	close(librarys_fd = dup(watcher));
	getpid();
	close(watcher);
	CHECK(signals);
	served();
}

TEST(a_seccomp_check_that_others_have_read_is_made_again)
{
	read_before_the_library(INQUIRY_PIN);
}

TEST(an_older_daemons_seccomp_check_that_others_have_read_is_made_again)
{
	CHECK_OK(unlink(INQUIRY_PIN));
	read_before_the_library(PUBLIC_FILTERED);
}

TEST(failed_enrolment_keeps_errno_descriptors_and_signal_mask, .start = STOPPED)
{
	first_call_leaves_no_trace();
}
