// SPDX-License-Identifier: MIT
/* Usage: ids fork | threads | setuid
 *
 * Prints what libc says about its ids, in a form that is the same in every correct run. Pids are
 * checked against /proc, which neither the library nor an emulator answers. */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Enough to be served with any BYSYSCALL_ENROL. */
#define ROUNDS 1000
#define THREADS 4

static const char *own_pids(void)
{
	char truth[64] = "", answer[64];

	if (readlink("/proc/thread-self", truth, sizeof(truth) - 1) < 0)
		err(2, "cannot read /proc/thread-self");
	for (int i = 0; i < ROUNDS; i++) {
		snprintf(answer, sizeof(answer), "%d/task/%d", getpid(), gettid());
		if (strcmp(answer, truth) != 0)
			return "WRONG";
	}
	return "right";
}

/* Prints the first answer, and any that differs from the one before. */
static void print_credentials(const char *when)
{
	char last[128] = "", answer[128];

	for (int i = 0; i < ROUNDS; i++) {
		uid_t uids[3];
		gid_t gids[3];

		if (getresuid(&uids[0], &uids[1], &uids[2]) ||
		    getresgid(&gids[0], &gids[1], &gids[2]))
			err(2, "cannot get the ids");
		snprintf(answer, sizeof(answer),
			 "uid %u euid %u gid %u egid %u resuid %u,%u,%u resgid %u,%u,%u", getuid(),
			 geteuid(), getgid(), getegid(), uids[0], uids[1], uids[2], gids[0],
			 gids[1], gids[2]);
		if (strcmp(answer, last) != 0)
			printf("%s: %s\n", when, answer);
		memcpy(last, answer, sizeof(last));
	}
}

static void in_child(void (*function)(pid_t parent))
{
	pid_t parent = getpid(), child = fork();
	int status;

	if (child == 0) {
		function(parent);
		exit(0);
	}
	if (child < 0 || waitpid(child, &status, 0) != child || status)
		errx(2, "a child failed");
}

static void print_pids(pid_t parent)
{
	printf("child: pids %s, parent %s\n", own_pids(), getppid() == parent ? "right" : "WRONG");
}

static void print_pids_and_fork(pid_t parent)
{
	print_pids(parent);
	in_child(print_pids);
}

static void print_inherited(pid_t parent)
{
	print_pids(parent);
	print_credentials("child");
}

static void *check_thread(void *result)
{
	*(const char **)result = own_pids();
	return NULL;
}

static void *fork_from_thread(void *unused)
{
	printf("forking thread: pids %s\n", own_pids());
	in_child(print_pids);
	return unused;
}

static pthread_t spawn(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, argument))
		errx(2, "cannot create a thread");
	return thread;
}

static void run_threads(void)
{
	pthread_t threads[THREADS];
	const char *results[THREADS];

	for (int i = 0; i < THREADS; i++)
		threads[i] = spawn(check_thread, &results[i]);
	for (int i = 0; i < THREADS; i++) {
		pthread_join(threads[i], NULL);
		printf("thread: pids %s\n", results[i]);
	}
}

static void change_credentials(void)
{
	print_credentials("at first");
	if (setgid(4321))
		err(2, "setgid");
	print_credentials("after setgid");
	if (setuid(1234))
		err(2, "setuid");
	print_credentials("after setuid");
	in_child(print_inherited);
}

int main(int argc, char **argv)
{
	const char *scenario = argc == 2 ? argv[1] : "";

	setlinebuf(stdout);
	printf("main: pids %s\n", own_pids());
	if (!strcmp(scenario, "fork")) {
		in_child(print_pids_and_fork);
	} else if (!strcmp(scenario, "threads")) {
		run_threads();
		run_threads(); /* on the stacks and the TLS that the first ones left */
		pthread_join(spawn(fork_from_thread, NULL), NULL);
	} else if (!strcmp(scenario, "setuid")) {
		change_credentials();
	} else {
		errx(2, "usage: ids fork | threads | setuid");
	}
	printf("main: pids %s\n", own_pids());
	return 0;
}
