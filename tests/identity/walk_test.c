// SPDX-License-Identifier: MIT
/* A seeded random walk over every change that a task can undergo. SEED picks another one. */
#include "../support/test.h"

#define WALKS 30
#define STEPS 7
#define DEEPEST 3

/* One task walks at a time, so that a seed repeats. */
static unsigned int seed;
static int depth;
static bool borrows_tls;

static void walk(void);

static long pick(int choices)
{
	return rand_r(&seed) % choices;
}

/* The effective uid stays 0, so that the walk can go on. A namespace may refuse these ids. */
static void change_ids(void)
{
	long a = pick(50), b = pick(50), c = pick(50);

	switch (pick(7)) {
	case 0:
		sys(SYS_setresuid, a, -1, b);
		break;
	case 1:
		sys(SYS_setreuid, a, -1);
		break;
	case 2:
		sys(SYS_setresgid, a, b, c);
		break;
	case 3:
		sys(SYS_setregid, a, b);
		break;
	case 4: /* The light hooks serve only equal ids. */
	case 5:
		sys(SYS_setresuid, 0, 0, 0);
		sys(SYS_setresgid, a, a, a);
		break;
	default:
		sys(SYS_setgid, a);
	}
}

static void walk_in_a_copy(void)
{
	borrows_tls = false;
	walk();
}

static void walk_in_a_user_namespace(void)
{
	char map[32];
	int fd = open("/proc/self/uid_map", O_WRONLY);

	expect_true_ids();
	/* Only a child of root may. The others walk on unmapped. */
	sys(SYS_write, fd, map, snprintf(map, sizeof(map), "%ld 0 1", pick(50)));
	close(fd);
	walk_in_a_copy();
}

static void unshare_user_namespace(void)
{
	expect_true_ids();
	unshare(CLONE_NEWUSER);
	walk_in_a_user_namespace();
}

static struct event orphan_done;

static void become_an_orphan(void)
{
	long parent = sys(SYS_getpid);

	expect_true_ids();
	if (sys(SYS_clone, SIGCHLD))
		return;
	while (sys(SYS_getppid) == parent) {
		expect_true_ids();
		sched_yield();
	}
	expect_true_ids();
	event_post(&orphan_done);
}

static void walk_in_a_handler(int signal)
{
	(void)signal;
	walk();
}

static void fork_if_permitted(task_body *body, unsigned long flags)
{
	long child = sys(SYS_clone, flags | SIGCHLD);

	if (!child) {
		body();
		_exit(EXIT_SUCCESS);
	}
	if (child != -EPERM)
		finish((pid_t)child);
}

static void descend(void)
{
	bool borrowed = borrows_tls;

	switch (pick(9)) {
	case 0:
		fork_if_permitted(walk_in_a_copy, 0);
		break;
	case 1:
		fork_if_permitted(walk_in_a_copy, CLONE_NEWPID);
		break;
	case 2:
		fork_if_permitted(walk_in_a_user_namespace, CLONE_NEWUSER);
		break;
	case 3:
		fork_if_permitted(unshare_user_namespace, 0);
		break;
	case 4:
		fork_if_permitted(become_an_orphan, 0);
		event_wait(&orphan_done);
		break;
	case 5:
		borrows_tls = true;
		finish(start_vfork(walk));
		break;
	case 6:
		borrows_tls = true;
		finish(start_clone(walk, CLONE_VM));
		break;
	case 7:
		if (!borrows_tls)
			finish_thread(start_thread(walk));
		break;
	default:
		sys(SYS_tgkill, sys(SYS_getpid), sys(SYS_gettid), SIGUSR1);
	}
	borrows_tls = borrowed;
}

static void walk(void)
{
	depth++;
	for (int step = 0; step < STEPS; step++) {
		if (depth < DEEPEST && pick(2))
			descend();
		else
			change_ids();
		/* Silence matters too: the next change then meets a stale or missing slot. */
		if (pick(3))
			expect_true_ids();
	}
	depth--;
}

static void random_walks(unsigned int groups)
{
	const struct sigaction action = { .sa_handler = walk_in_a_handler, .sa_flags = SA_NODEFER };

	event_init(&orphan_done);
	sigaction(SIGUSR1, &action, NULL);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	seed = test_seed() + exec_stage();
	for (int i = 0; i < WALKS / 3; i++) {
		walk();
		expect_bypassed(groups & servable_groups());
	}
	/* With a real uid other than 0, exec would drop the preload. */
	CHECK_OK(sys(SYS_setresuid, 0, 0, 0) | sys(SYS_setresgid, 0, 0, 0));
	if (exec_stage() == 0)
		exec_next_stage();
	if (exec_stage() == 1)
		finish_thread(start_thread(exec_next_stage));
}

TEST(random_walk_gets_only_true_answers)
{
	random_walks(IDENTITY_GROUPS);
}

TEST(random_walk_with_a_nearly_full_table, .start = "--slots 2")
{
	random_walks(0);
}
