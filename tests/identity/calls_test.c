// SPDX-License-Identifier: MIT
/* Which calls are answered, and for whom. */
#include <grp.h>

#include "../support/test.h"

static void expect_all_bypassed(void)
{
	expect_bypassed(IDENTITY_GROUPS);
}

TEST(root_makes_no_syscall)
{
	expect_all_bypassed();
}

TEST(ordinary_user_makes_no_syscall)
{
	become_user(NOBODY);
	expect_all_bypassed();
}

TEST(each_thread_gets_its_own_answers)
{
	pthread_t threads[8];

	expect_all_bypassed();
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		threads[i] = start_thread(expect_all_bypassed);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		finish_thread(threads[i]);
}

TEST(other_syscall_numbers_pass_through_with_all_six_arguments)
{
	int fd = memfd_create("pages", 0);
	long page = sysconf(_SC_PAGESIZE);
	const char *mapped;

	CHECK_EQ(pwrite(fd, "second", 7, page), 7);
	mapped = (const char *)syscall(SYS_mmap, NULL, page, PROT_READ, MAP_SHARED, fd, page);
	CHECK_EQ(strcmp(mapped, "second"), 0);
	CHECK_EQ(syscall(SYS_close, -1), -1);
	CHECK_EQ(errno, EBADF);
}

TEST(bad_buffers_get_efault)
{
	uid_t *read_only = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uid_t *const volatile bad[] = { NULL, (uid_t *)8, (uid_t *)-4096, read_only };
	uid_t good;

	expect_all_bypassed();
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		errno = 0;
		CHECK_EQ(getresuid(&good, bad[i], &good), -1);
		CHECK_EQ(errno, EFAULT);
		errno = 0;
		CHECK_EQ(syscall(SYS_getresgid, &good, &good, bad[i]), -1);
		CHECK_EQ(errno, EFAULT);
	}
}

TEST(static_buffers_are_filled_without_a_syscall_once_proven)
{
	static uid_t ids[3];
	static const uid_t mixed[] = { 1, 0, 3 }, equal[] = { 1, 1, 1 };
	const uid_t *wanted = getenv("LIGHT_HOOKS") ? equal : mixed;
	struct spy_cell *cell;

	CHECK_OK(setresuid(wanted[0], wanted[1], wanted[2]));
	expect_all_bypassed();
	getresuid(&ids[0], &ids[1], &ids[2]);
	memset(ids, 0xff, sizeof(ids));
	cell = spy_begin();
	getresuid(&ids[0], &ids[1], &ids[2]);
	CHECK_EQ(spy_end(cell), 0);
	CHECK(!memcmp(ids, wanted, sizeof(ids)));
}

TEST(a_process_can_opt_out_of_a_group, .prefix = "BYSYSCALL_CALLS=' Creds, '")
{
	expect_bypassed(GROUP_CREDS);
	expect_not_bypassed(GROUP_PID);
}

TEST(calls_pid_leaves_credentials_to_the_kernel, .start = "--calls pid")
{
	expect_bypassed(GROUP_PID);
	CHECK_OK(setresuid(1, 2, 3));
	expect_not_bypassed(GROUP_CREDS);
	expect_bypassed(GROUP_PID);
}

TEST(group_members_are_served, .start = "--group 4242")
{
	CHECK_OK(setgroups(1, &(gid_t){ 4242 }));
	CHECK_OK(setuid(NOBODY));
	expect_all_bypassed();
}

TEST(others_fall_back, .start = "--group 4242")
{
	if (!exec_stage()) {
		become_user(NOBODY);
		exec_next_stage();
	}
	expect_not_bypassed(IDENTITY_GROUPS);
}

TEST(an_absent_daemon_is_not_looked_for_again, .start = STOPPED)
{
	struct spy_cell *cell;

	expect_not_bypassed(IDENTITY_GROUPS);
	/* A thread that waits until it is hot looks later. */
	for (int i = 0; getenv("BYSYSCALL_ENROL") && i < 400; i++)
		getpid();
	cell = spy_begin();
	for (int i = 0; i < 10000; i++)
		getpid();
	CHECK_EQ(spy_end(cell), 10000);
}
