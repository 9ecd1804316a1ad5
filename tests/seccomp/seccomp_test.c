// SPDX-License-Identifier: MIT
/* Under a filter the library causes no kill, and hides no answer. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>

#include "../support/test.h"

#define FAKE_ERROR 99
#define RULE(name, action) \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), BPF_STMT(BPF_RET | BPF_K, action)
#define KILL(name) RULE(name, SECCOMP_RET_KILL_PROCESS)
#define FILTER(name, ...)                                                              \
	static struct sock_filter name##_code[] = {                                    \
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)), \
		RULE(getpid, SECCOMP_RET_ERRNO | FAKE_ERROR), __VA_ARGS__,             \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)                           \
	};                                                                             \
	static const struct sock_fprog name = { ARRAY_SIZE(name##_code), name##_code }

FILTER(like_sshd, KILL(bpf), KILL(prctl), KILL(openat), KILL(madvise), KILL(rt_sigprocmask));
FILTER(inheritable, KILL(bpf), KILL(prctl));
FILTER(no_bpf, KILL(bpf));

/* Its page is absent in a forked child, until somebody reads it. */
static const struct sock_filter untouched_code[] __attribute__((aligned(65536))) = {
	BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
	RULE(getpid, SECCOMP_RET_ERRNO | FAKE_ERROR), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
};
static const struct sock_fprog untouched = { ARRAY_SIZE(untouched_code), (void *)untouched_code };

static struct event ready, go;

static void expect_the_filters_answer(void)
{
	for (int i = 0; i < 100; i++) {
		CHECK_EQ(getpid(), -FAKE_ERROR);
		CHECK_EQ(syscall(SYS_getpid), -1);
		CHECK_EQ(errno, FAKE_ERROR);
		CHECK_EQ(getuid(), sys(SYS_getuid));
	}
}

static void filter_by_prctl(void)
{
	CHECK_OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &like_sshd));
	expect_the_filters_answer();
	finish(start_inline_fork(expect_the_filters_answer, 0));
}

static void filter_by_syscall(void)
{
	CHECK_OK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &like_sshd));
	expect_the_filters_answer();
}

TEST(filter_before_the_first_call)
{
	finish(start_fork(filter_by_prctl));
	finish(start_fork(filter_by_syscall));
}

TEST(filter_after_the_first_call)
{
	expect_bypassed(IDENTITY_GROUPS);
	filter_by_prctl();
}

TEST(filter_in_a_fresh_child_as_in_sshd)
{
	expect_bypassed(IDENTITY_GROUPS);
	finish(start_fork(filter_by_prctl));
	finish(start_fork(filter_by_syscall));
	expect_bypassed(IDENTITY_GROUPS);
}

TEST(filter_inherited_through_exec)
{
	if (!exec_stage()) {
		CHECK_OK(sys(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &inheritable));
		exec_next_stage();
	}
	expect_the_filters_answer();
	finish_thread(start_thread(expect_the_filters_answer));
}

TEST(inline_filter_after_the_first_call)
{
	expect_bypassed(IDENTITY_GROUPS);
	CHECK_OK(sys(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &like_sshd));
	expect_the_filters_answer();
}

static void filter_inline(void)
{
	CHECK_OK(sys(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &no_bpf));
	expect_the_filters_answer();
}

TEST(inline_filter_before_the_first_call)
{
	finish(start_fork(filter_inline));
	expect_bypassed(IDENTITY_GROUPS);
	finish(start_fork(filter_inline));
}

static void be_filtered_by_another_thread(void)
{
	expect_bypassed(IDENTITY_GROUPS);
	event_post(&ready);
	event_wait(&go);
	expect_the_filters_answer();
}

TEST(inline_filter_on_all_threads)
{
	pthread_t thread;

	event_init(&ready);
	event_init(&go);
	thread = start_thread(be_filtered_by_another_thread);
	event_wait(&ready);
	CHECK_EQ(sys(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &inheritable),
		 0);
	event_post(&go);
	finish_thread(thread);
}

TEST(failed_probe_changes_nothing)
{
	CHECK_EQ(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL), -1);
	CHECK_EQ(errno, EFAULT);
	expect_bypassed(IDENTITY_GROUPS);
}

/* In a child, which has yet to touch the page that holds the filter. */
static void be_served_within_a_filter(void)
{
	CHECK_OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &untouched));
	expect_the_filters_answer();
	for (int i = 0; i < 6000; i++) {
		struct spy_cell *cell = spy_begin();

		(void)gettid();
		if (!spy_end(cell))
			return;
	}
	CHECK(!"gettid is bypassed");
}

TEST(a_program_is_served_as_far_as_its_own_filter_allows)
{
	finish(start_fork(be_served_within_a_filter));
}

TEST(an_inline_filter_that_the_daemon_cannot_read_is_obeyed)
{
	expect_bypassed(IDENTITY_GROUPS);
	CHECK_OK(madvise((void *)untouched_code, sizeof(untouched_code), MADV_DONTNEED));
	CHECK_OK(sys(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &untouched));
	expect_the_filters_answer();
}

TEST(a_promise_hides_no_answer_of_the_filter, .prefix = "BYSYSCALL_SECCOMP=Allow")
{
	finish(start_fork(be_served_within_a_filter));
}

TEST(filter_is_noticed_without_the_creds_hook, .start = "--calls pid")
{
	expect_bypassed(GROUP_PID);
	filter_by_syscall();
}

TEST(syscall_user_dispatch_counts_as_a_filter)
{
	static const char selector = SYSCALL_DISPATCH_FILTER_ALLOW;

	if (prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &selector))
		skip("the kernel has no Syscall User Dispatch");
	expect_not_bypassed(IDENTITY_GROUPS);
}

static void wait_then_be_served(void)
{
	event_wait(&go);
	expect_bypassed(IDENTITY_GROUPS);
	event_post(&ready);
}

static void leave_a_child_with_a_stale_slot(void)
{
	expect_bypassed(IDENTITY_GROUPS);
	start_fork(wait_then_be_served);
}

TEST(a_strangers_filter_in_a_reused_slot_is_ignored)
{
	event_init(&ready);
	event_init(&go);
	finish(start_fork(leave_a_child_with_a_stale_slot));
	expect_bypassed(IDENTITY_GROUPS);
	filter_inline();
	event_post(&go);
	event_wait(&ready);
}
