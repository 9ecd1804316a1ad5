// SPDX-License-Identifier: MIT
/* The library's answers, against the kernel's. */
#include "test.h"

/* The library's longest back-off, and the calls that enrol. */
#define CALLS_BETWEEN_NAPS 4200
/* Of 1 ms, 8 ms, and so on to 4 s. */
#define MOST_NAPS 5

#define FOR_EACH_PID_CALL(X) X(getpid) X(gettid) X(getppid)
#define FOR_EACH_CRED_CALL(X) X(getuid) X(geteuid) X(getgid) X(getegid)

/*
 * The parent can change at any moment, so an answer need only have been true meanwhile. The kernel
 * itself says 0 if the old parent is reaped during the call.
 */
static long nearest_truth(long answer, long before, long after)
{
	return answer == before || (!answer && before != after) ? answer : after;
}

#define COMPARE(name)                                                                             \
	{                                                                                         \
		long before = sys(SYS_##name), by_name = name(), by_number = syscall(SYS_##name); \
		long after = sys(SYS_##name);                                                     \
		CHECK_EQ(by_name, nearest_truth(by_name, before, after));                         \
		CHECK_EQ(by_number, nearest_truth(by_number, before, after));                     \
	}

#define ASK(name) (void)(name() + syscall(SYS_##name));

static void compare_triple(int (*function)(uid_t *, uid_t *, uid_t *), long number)
{
	uid_t truth[3] = { 0 }, by_name[3] = { 1, 2, 3 }, by_number[3] = { 1, 2, 3 };

	CHECK_EQ(sys(number, &truth[0], &truth[1], &truth[2]), 0);
	CHECK_EQ(function(&by_name[0], &by_name[1], &by_name[2]), 0);
	CHECK_EQ(syscall(number, &by_number[0], &by_number[1], &by_number[2]), 0);
	for (int i = 0; i < 3; i++) {
		CHECK_EQ(by_name[i], truth[i]);
		CHECK_EQ(by_number[i], truth[i]);
	}
}

void expect_true_ids(void)
{
	FOR_EACH_PID_CALL(COMPARE)
	FOR_EACH_CRED_CALL(COMPARE)
	compare_triple(getresuid, SYS_getresuid);
	compare_triple(getresgid, SYS_getresgid);
}

static bool are_mixed(long number)
{
	uid_t ids[3] = { 0 };

	CHECK_OK(sys(number, &ids[0], &ids[1], &ids[2]));
	return ids[0] != ids[1] || ids[1] != ids[2];
}

unsigned int servable_groups(void)
{
	return getenv("LIGHT_HOOKS") && (are_mixed(SYS_getresuid) || are_mixed(SYS_getresgid))
		       ? GROUP_PID
		       : IDENTITY_GROUPS;
}

static unsigned int calls_in(unsigned int groups)
{
	return (groups & GROUP_PID ? 6 : 0) + (groups & GROUP_CREDS ? 12 : 0);
}

static void ask(unsigned int groups)
{
	uid_t real, effective, saved;

	if (groups & GROUP_PID) {
		FOR_EACH_PID_CALL(ASK)
	}
	if (groups & GROUP_CREDS) {
		FOR_EACH_CRED_CALL(ASK)
		getresuid(&real, &effective, &saved);
		getresgid(&real, &effective, &saved);
		syscall(SYS_getresuid, &real, &effective, &saved);
		syscall(SYS_getresgid, &real, &effective, &saved);
	}
}

bool may_try_again(struct trying *so_far, unsigned int calls)
{
	const long milliseconds = 1L << 3 * so_far->naps;

	so_far->calls += calls;
	if (so_far->calls < CALLS_BETWEEN_NAPS)
		return true;
	if (so_far->naps == MOST_NAPS)
		return false;
	sys(SYS_nanosleep,
	    &((struct timespec){ milliseconds / 1000, milliseconds % 1000 * 1000000 }), NULL);
	*so_far = (struct trying){ .naps = so_far->naps + 1 };
	return true;
}

static bool are_bypassed(unsigned int groups)
{
	struct spy_cell *cell = spy_begin();

	ask(groups);
	return spy_proves_bypass(cell);
}

void expect_bypassed(unsigned int groups)
{
	expect_true_ids();
	CHECK(SOON(are_bypassed(groups), calls_in(groups)));
	expect_true_ids();
}

void expect_not_bypassed(unsigned int groups)
{
	static const int numbers[] = { SYS_getpid,  SYS_gettid,	   SYS_getppid,
				       SYS_getuid,  SYS_geteuid,   SYS_getgid,
				       SYS_getegid, SYS_getresuid, SYS_getresgid };
	struct spy_cell *cell;
	unsigned int made = 0;

	expect_true_ids();
	cell = spy_begin();
	ask(groups);
	spy_end(cell);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		made += spy_count(cell, numbers[i]);
	CHECK_EQ(made, calls_in(groups));
}
