// SPDX-License-Identifier: MIT
/* The cases of every program here. They need nothing but libc itself. */
#include <linux/filter.h>
#include <linux/seccomp.h>

#include "../support/times.h"
#include "probed.h"

static bool clocks_make_no_syscall(void)
{
	struct spy_cell *cell = spy_begin();

	our_clock(PROCESS);
	our_usage(RUSAGE_SELF);
	CHECK_OK(clock());
	times(NULL);
	return spy_proves_bypass(cell);
}

static bool clocks_are_bypassed(void)
{
	return SOON(clocks_make_no_syscall(), 4);
}

static void expect_success_of(pid_t child)
{
	int status;

	CHECK_EQ(waitpid(child, &status, 0), child);
	CHECK_EQ(status, 0);
}

TEST(calls_are_true_and_bypassed_across_fork_setgid_and_exec)
{
	long before = kernel_clock(PROCESS);
	pid_t child;

	expect_bypassed(IDENTITY_GROUPS);
	CHECK(clocks_are_bypassed());
	CHECK_THAT(our_clock(PROCESS), >=, before);
	CHECK_THAT(our_clock(PROCESS), <, kernel_clock(PROCESS) + 2 * MILLISECOND);
	if (exec_stage())
		return;
	child = fork();
	if (!child) {
		CHECK_OK(setgid(NOBODY));
		expect_bypassed(IDENTITY_GROUPS);
		exec_next_stage();
	}
	expect_success_of(child);
}

TEST(fallbacks_reach_libc, .prefix = "BYSYSCALL_CALLS=files")
{
	long before = kernel_clock(THREAD);
	struct timespec time;

	expect_true_ids();
	CHECK_THAT(before, <=, our_clock(THREAD));
	/* The vDSO's function of this name would set no errno. */
	CHECK(clock_gettime(1000, &time) == -1 && errno == EINVAL);
}

/* A stand-in would make a syscall. */
TEST(the_wall_clock_makes_no_syscall)
{
	struct spy_cell *cell = spy_begin();

	if (getenv("IN_GUEST"))
		skip("a guest's clock may need one");
	our_clock(CLOCK_REALTIME);
	CHECK_EQ(spy_end(cell), 0);
}

/* glibc 2.17's own counts whole ticks. */
TEST(clock_does_not_go_back_when_it_falls_back)
{
	struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	clock_t before;

	burn(3 * MILLISECOND);
	before = clock();
	CHECK_OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 1, &allow }));
	CHECK_THAT(clock(), >=, before);
}

TEST(functions_that_libc_lacks_work)
{
	char text[] = "ab";
	int fd, other = dup(STDERR_FILENO);
	sigset_t set, old;
	pid_t child;

	if (!strstr(getenv("LD_PRELOAD") ?: "", "-io.so"))
		skip("only the I/O library has them");
	fd = memfd_create("", 0);
	CHECK_EQ(pwritev2(fd, &(struct iovec){ text, 2 }, 1, 1, 0), 2);
	CHECK_EQ(preadv2(fd, &(struct iovec){ text, 2 }, 1, 2, 0), 1);
	CHECK_EQ(text[0], 'b');
	CHECK(preadv2(fd, &(struct iovec){ text, 2 }, 1, 0, -1) == -1 && errno == EOPNOTSUPP);
	CHECK_EQ(tgkill(getpid(), gettid(), 0), 0);

	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	CHECK_EQ(pthread_sigmask(SIG_BLOCK, &set, NULL), 0);
	CHECK_EQ(pthread_sigmask(-1, &set, NULL), EINVAL);
	CHECK(!sigprocmask(SIG_BLOCK, NULL, &old) && sigismember(&old, SIGUSR1));

	child = fork();
	if (!child)
		_exit(execveat(AT_FDCWD, "/bin/true", (char *[]){ "true", NULL }, environ, 0));
	expect_success_of(child);

	CHECK_EQ(close_range(fd, fd, 0), 0);
	CHECK(fcntl(fd, F_GETFD) == -1 && fcntl(other, F_GETFD) == 0);
	closefrom(other);
	CHECK_EQ(fcntl(other, F_GETFD), -1);
}

/* musl 1.2.4 dropped these names, but its loader still binds them for older programs. */
extern int large_file_open(const char *path, int flags, ...) __asm__("open64") PROBED;

TEST(large_file_names_work)
{
	if (!large_file_open)
		skip("this libc has none");
	CHECK_OK(large_file_open("/", O_RDONLY));
}
