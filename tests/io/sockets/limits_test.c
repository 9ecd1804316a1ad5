// SPDX-License-Identifier: MIT
/* The modes in a process that has little: no threads, little locked memory, or another libc. */
#include <sys/resource.h>

#include "at_work.h"

#define WITH_STATS(modes) \
	.start = STOPPED, .prefix = "LD_PRELOAD= bysyscall run --stats --io " modes " --"
#define EVERY_MODE IO("read,coalesce,batch,udp,packets")

static void tcp_turn(void)
{
	for (int i = 0; i < CONNECTIONS; i++)
		CHECK(sys(SYS_write, peers[i], "q", 1) == 1 &&
		      becomes_readable(fds[i], STALL_MILLISECONDS));
	waiter_wait(&waiter);
	for (int i = 0; i < CONNECTIONS; i++)
		CHECK(read(fds[i], &(char){ 0 }, 1) == 1 && write(fds[i], "a", 1) == 1);
	expect_answers();
}

static void udp_turn(void)
{
	read_requests();
	for (int i = 0; i < DATAGRAMS_IN_A_TURN; i++)
		CHECK_EQ(reply_to(i % 2, "a", 1), 1);
	expect_replies();
}

static unsigned int clones_in(void (*turn)(void), int turns)
{
	struct spy_cell *cell = spy_begin();

	while (turns--)
		turn();
	spy_end(cell);
	return spy_count(cell, SYS_clone) + spy_count(cell, SYS_clone3);
}

static void serve_without_threads(const struct queuing_mode *mode, void (*turn)(void), int log)
{
	unsigned int clones = 0;

	become_user(NOBODY);
	CHECK_OK(setrlimit(RLIMIT_NPROC, &(struct rlimit){ 0, 0 }));
	mode->open();
	for (long began = milliseconds_now(); has_time_left(began);) {
		clones = clones_in(turn, FEW_TURNS);
		if (clones)
			break;
	}
	CHECK_EQ(clones, 1);
	CHECK_EQ(clones_in(turn, 5 * FEW_TURNS), 0);
	CHECK(!mode->gets_queued(FEW_TURNS));
	dup2(log, STDERR_FILENO);
	exit(EXIT_SUCCESS);
}

static void expect_one_try_and_a_reason(const struct queuing_mode *mode, void (*turn)(void))
{
	int log = memfd_create("log", 0);
	char text[4096] = "";

	CHECK_IN_CHILD(serve_without_threads(mode, turn, log), 0);
	CHECK_OK(pread(log, text, sizeof(text) - 1, 0));
	CHECK(strstr(text, "RLIMIT_NPROC"));
	_exit(EXIT_SUCCESS); /* with no statistics of our own */
}

TEST(where_no_thread_is_allowed_batch_tries_once_and_says_why, WITH_STATS("batch"))
{
	expect_one_try_and_a_reason(BATCH_MODE, tcp_turn);
}

TEST(where_no_thread_is_allowed_udp_tries_once_and_says_why, WITH_STATS("udp"))
{
	expect_one_try_and_a_reason(UDP_MODE, udp_turn);
}

static long mapped_bytes(void)
{
	char text[128] = "";
	int fd = open("/proc/self/statm", O_RDONLY);

	CHECK_OK(read(fd, text, sizeof(text) - 1));
	close(fd);
	return strtol(text, NULL, 10) * getpagesize();
}

static void serve_one_request(void)
{
	fds[0] = connect_pair(&peers[0], 0);
	waiter_want(&waiter, 0, fds[0], POLLIN);
	CHECK_EQ(sys(SYS_write, peers[0], "q", 1), 1);
	waiter_wait(&waiter);
	CHECK(read(fds[0], &(char){ 0 }, 1) == 1 && write(fds[0], "a", 1) == 1);
	open_udp();
	CHECK_EQ(reply_to(0, "a", 1), 1);
}

/* The second stage does the same with the plain library. */
TEST(idle_modes_add_under_a_mebibyte, EVERY_MODE)
{
	char text[256];

	serve_one_request();
	if (exec_stage()) {
		CHECK_THAT(strtol(getenv("WITH_MODES") ?: "", NULL, 10) - mapped_bytes(), <,
			   1 << 20);
		return;
	}
	snprintf(text, sizeof(text), "%ld", mapped_bytes());
	setenv("WITH_MODES", text, 1);
	CHECK(replies_get_queued(TURNS));
	snprintf(text, sizeof(text), "%s/libbysyscall.so", getenv("BUILD"));
	setenv("LD_PRELOAD", text, 1);
	exec_next_stage();
}

TEST(a_small_server_can_lock_itself_under_the_usual_limit, EVERY_MODE)
{
	CHECK_OK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 8 << 20, 8 << 20 }));
	become_user(NOBODY);
	CHECK_OK(mlockall(MCL_CURRENT | MCL_FUTURE));
	start_queued();
	expect_answers();
}

TEST(a_musl_child_starts, EVERY_MODE)
{
	if (system("command -v musl-gcc >/dev/null"))
		skip("musl-gcc is not installed");
	CHECK_EQ(system("echo 'int puts(const char *); int main(void) { return puts(\"ok\") < 0; "
			"}' |"
			"musl-gcc -x c - -o " SCRATCH "/musl"),
		 0);
	start_queued();
	CHECK_EQ(system("said=$(" SCRATCH "/musl 2>&1) && test \"$said\" = ok"), 0);
	expect_answers();
}

/* What libseccomp asks before it knows whether it will install anything. */
static void probe_seccomp(const struct queuing_mode *mode)
{
	mode->open();
	CHECK(mode->gets_queued(TURNS));
	CHECK_FAILS(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL), EINVAL);
	CHECK_FAILS(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, NULL),
		    EFAULT);
	CHECK_FAILS(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL), EFAULT);
	CHECK_OK(syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &(uint32_t){ SECCOMP_RET_LOG }));
	mode->expect_output();
	CHECK(mode->gets_queued(TURNS));
	mode->expect_output();
}

TEST(a_failed_seccomp_probe_leaves_batch_on, IO("batch"))
{
	probe_seccomp(BATCH_MODE);
}

TEST(a_failed_seccomp_probe_leaves_udp_on, IO("udp"))
{
	probe_seccomp(UDP_MODE);
}
