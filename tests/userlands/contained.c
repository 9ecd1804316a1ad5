// SPDX-License-Identifier: MIT
/* What tests/vm/containers.bats runs inside containers. */
#include <poll.h>

#include "../support/times.h"

#define PATIENCE_SECONDS 240

static bool ids_are_bypassed(void)
{
	struct spy_cell *cell = spy_begin();

	for (int i = 0; i < 1000; i++)
		(void)(getpid() + getuid());
	return !spy_end(cell);
}

static bool clocks_are_bypassed(void)
{
	struct spy_cell *cell = spy_begin();

	our_clock(PROCESS);
	our_usage(RUSAGE_SELF);
	return !spy_end(cell);
}

/* A failed enrolment is not tried again at once, and the clocks need calls close together. */
static void await(bool (*condition)(void))
{
	const time_t deadline = time(NULL) + PATIENCE_SECONDS;

	do {
		expect_true_ids();
		CHECK_THAT(time(NULL), <, deadline);
	} while (!condition());
}

static void expect_served(void)
{
	await(ids_are_bypassed);
	expect_bypassed(IDENTITY_GROUPS);
}

static void change_group(void)
{
	if (!geteuid())
		CHECK_OK(sys(SYS_setgid, getgid() + 1));
}

static void expect_child_served(void)
{
	expect_served();
	change_group();
	expect_served();
	exec_next_stage();
}

TEST(is_served)
{
	const long before = kernel_clock(PROCESS);
	char label[256] = "";

	expect_served();
	await(clocks_are_bypassed);
	CHECK_THAT(our_clock(PROCESS), >=, before);
	CHECK_THAT(our_clock(PROCESS), <, kernel_clock(PROCESS) + 2 * MILLISECOND);
	if (exec_stage())
		return;
	finish_thread(start_thread(expect_served));
	finish(start_fork(expect_child_served));
	CHECK_OK(read(open("/proc/self/attr/current", O_RDONLY), label, sizeof(label) - 1));
	printf("served as %d %s seccomp in %s\n", getuid(),
	       sys(SYS_prctl, PR_GET_SECCOMP) ? "under" : "without", label);
}

/* Keeps checking its answers. Each line of input says what to expect now, and is echoed. */
TEST(follows_orders)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	char order[64];

	if (exec_stage()) {
		expect_served();
		return;
	}
	for (;;) {
		while (!poll(&input, 1, 100)) {
			change_group();
			expect_true_ids();
		}
		if (!fgets(order, sizeof(order), stdin))
			return;
		if (strstr(order, "fall back"))
			CHECK(!ids_are_bypassed());
		else if (strstr(order, "exec"))
			finish(start_fork(exec_next_stage));
		else
			expect_served();
		fputs(order, stdout);
		fflush(stdout);
	}
}
