/*
 * Runs a function in a new image of the test program. A process connects only in its constructor,
 * so that is the way to meet a broker, an inherited filter or a container.
 */
#ifndef BYSYSCALL_TEST_CLIENTS_H
#define BYSYSCALL_TEST_CLIENTS_H

#include <dlfcn.h>

#include "broker.h"

#define CLIENT_CASE "client"
#define EXIT_UNLUCKY 78
#define MOST_TRIES 10

enum setting {
	ON_THE_HOST,
	HARDENED,
	IN_A_CONTAINER,
	SETTINGS
};

/* All that a client inherits of the program's memory. */
static unsigned int variant;
/* How often this client has had to exec again, because a running broker was late. */
static unsigned int times_late;

static inline _Noreturn void exec_client(task_body *body)
{
	char order[64];

	snprintf(order, sizeof(order), "%016lx %08x %08x",
		 (uintptr_t)body - (uintptr_t)register_case, variant, times_late);
	CHECK_OK(setenv("CLIENT", order, 1));
	CHECK_OK(execl(program_invocation_name, program_invocation_name, CLIENT_CASE, NULL));
	abort();
}

static inline bool has_table(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	int maps_found = 0;
	char line[512];

	CHECK(maps);
	/* The spy's map is writable. */
	while (fgets(line, sizeof(line), maps))
		maps_found += strstr(line, "bpf-map") && strstr(line, " r--s ");
	fclose(maps);
	return maps_found;
}

/* It enrols the thread, if the process has a table. */
static inline bool status_says(const char *text)
{
	const char *(*status)(void) = dlsym(RTLD_DEFAULT, "bysyscall_status");

	return strstr(status() ?: "", text);
}

/* On a busy machine a broker can be taken for hung, and the process does not ask twice. */
static void be_the_client(void)
{
	char *rest = getenv("CLIENT");
	task_body *body = (task_body *)((uintptr_t)register_case + strtoul(rest, &rest, 16));

	variant = strtoul(rest, &rest, 16);
	times_late = strtoul(rest, &rest, 16);
	if (!getenv(BROKER_IS_STOPPED) && !has_table() && status_says("in time")) {
		CHECK_THAT(++times_late, <, MOST_TRIES);
		await_hang_up(connect_to_broker(0));
		exec_client(body);
	}
	body();
}

__attribute__((constructor)) static void register_client(void)
{
	static struct test_case test = { .name = CLIENT_CASE, .run = be_the_client };

	if (getenv("CLIENT"))
		register_case(&test);
}

/* Or the case would wait for that client's next turn until it timed out. */
static inline void fail_if_a_filter_killed(int signal, siginfo_t *child, void *context)
{
	(void)signal;
	(void)context;
	CHECK(child->si_code == CLD_EXITED || child->si_status != SIGSYS);
}

/* The child keeps this image, and so its parent's table. */
static inline pid_t fork_into(enum setting setting)
{
	const struct sigaction action = { .sa_sigaction = fail_if_a_filter_killed,
					  .sa_flags = SA_SIGINFO | SA_RESTART };
	long child;

	CHECK_OK(sigaction(SIGCHLD, &action, NULL));
	child = sys(SYS_clone, SIGCHLD | (setting == IN_A_CONTAINER ? CLONE_NEWPID : 0));
	CHECK_OK(child);
	if (!child && setting == IN_A_CONTAINER)
		hide_the_hosts_pins();
	if (!child && setting != ON_THE_HOST)
		confine();
	return (pid_t)child;
}

static inline pid_t start_client(enum setting setting, task_body *body)
{
	const pid_t client = fork_into(setting);

	if (!client)
		exec_client(body);
	return client;
}

/*
 * For a client of run_client(). A hook may be skipped just as a filter comes, which revokes the
 * slot, and a filtered stranger can share our fork group's count. Neither happens time after time.
 */
static inline void try_again_unless(bool is_served)
{
	if (!is_served)
		_exit(EXIT_UNLUCKY);
}

static inline bool was_lucky(pid_t child)
{
	siginfo_t end = { 0 };

	CHECK_OK(waitid(P_PID, child, &end, WEXITED));
	if (end.si_code == CLD_EXITED && end.si_status == EXIT_UNLUCKY)
		return false;
	CHECK_EQ(end.si_status, 0);
	return true;
}

static inline void run_client(enum setting setting, task_body *body)
{
	for (int tries = 1; !was_lucky(start_client(setting, body)); tries++)
		CHECK_THAT(tries, <, MOST_TRIES);
}

static inline void be_served_everywhere(void)
{
	expect_served();
	finish_thread(start_thread(expect_served));
	finish(start_fork(expect_served));
}

static inline void be_served_for_a_while(void)
{
	expect_served();
	take_turns();
}

static inline void be_left_to_the_kernel(void)
{
	expect_not_bypassed(IDENTITY_GROUPS);
}

#endif
