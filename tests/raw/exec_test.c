// SPDX-License-Identifier: MIT
/* Following an exec or a dlopen leaves no descriptor, lock or child behind. */
#include <dlfcn.h>
#include <netinet/in.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/socket.h>

#include "modes.h"

#define ROUNDS 10

/* What a stray copy of a descriptor would keep alive. */
static union {
	struct {
		int lock, listener, pipe_end;
	};
	int all[3];
} held;
static struct sockaddr_in address;
static int pipe_reader;
static char *const words[] = { "/bin/true", NULL };

/* It has no other listeners, so nobody takes our port. */
static void enter_private_network(void)
{
	if (unshare(CLONE_NEWNET))
		skip("network namespaces are not available");
	address = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = htons(4000) };
}

/* Fails if the lock or the port of the last round is still taken. */
static void acquire(void)
{
	int ends[2];

	CHECK_OK(held.lock = open(SCRATCH "/lock", O_RDONLY | O_CREAT | O_CLOEXEC, 0600));
	CHECK_OK(flock(held.lock, LOCK_EX | LOCK_NB));
	CHECK_OK(held.listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
	CHECK_OK(bind(held.listener, (struct sockaddr *)&address, sizeof(address)));
	CHECK_OK(listen(held.listener, 1));
	CHECK_OK(pipe2(ends, O_CLOEXEC | O_NONBLOCK));
	pipe_reader = ends[0];
	held.pipe_end = ends[1];
}

static void release(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(held.all); i++)
		CHECK_OK(close(held.all[i]));
}

/* The kernel wakes the parent just before it closes descriptors on exec. By a stop, it has. */
static pid_t stopped(pid_t child)
{
	CHECK_OK(kill(child, SIGSTOP));
	CHECK_OK(waitid(P_PID, child, &(siginfo_t){ 0 }, WSTOPPED | WEXITED | WNOWAIT));
	return child;
}

static void expect_close_to_release(pid_t (*start)(void))
{
	enter_private_network();
	acquire();
	for (int round = 0; round < ROUNDS; round++) {
		pid_t child = stopped(start());
		char byte;

		release();
		CHECK_EQ(read(pipe_reader, &byte, 1), 0);
		close(pipe_reader);
		acquire();
		CHECK_OK(kill(child, SIGCONT));
		finish(child);
	}
}

static pid_t spawn(void)
{
	pid_t child;

	CHECK_EQ(posix_spawn(&child, words[0], NULL, NULL, words, environ), 0);
	return child;
}

TEST_IN_MODES(locks_ports_and_pipes_end_with_their_close_after_posix_spawn)
{
	expect_close_to_release(spawn);
}

static void exec_true(void)
{
	CHECK_OK(execv(words[0], words));
}

static pid_t vfork_and_exec(void)
{
	return start_vfork(exec_true);
}

TEST_IN_MODES(locks_ports_and_pipes_end_with_their_close_after_vfork)
{
	expect_close_to_release(vfork_and_exec);
}

static bool has_descriptor(pid_t process, int fd)
{
	char path[64], target[8];

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", process, fd);
	return readlink(path, target, sizeof(target)) > 0;
}

/* This sees a copy that lasts for too short a time for the tests above. */
TEST_IN_MODES(no_other_task_holds_a_descriptor_during_an_exec)
{
	const int marker = 100;

	CHECK_OK(dup3(STDERR_FILENO, marker, O_CLOEXEC));
	for (int round = 0; round < 3 * ROUNDS; round++) {
		pid_t child = spawn();
		char path[64], text[256] = "", *rest = text;
		int list;

		while (has_descriptor(child, marker))
			sched_yield();
		snprintf(path, sizeof(path), "/proc/%d/task/%d/children", child, child);
		list = open(path, O_RDONLY);
		if (list < 0)
			skip("this kernel does not list a task's children");
		CHECK_OK(read(list, text, sizeof(text) - 1));
		close(list);
		for (pid_t task; (task = strtol(rest, &rest, 10));)
			CHECK(!has_descriptor(task, marker));
		finish(child);
	}
}

#define OWN_FILE_FD 100

static void expect_parents_lock(void)
{
	struct flock lock = { .l_type = F_WRLCK };

	CHECK_OK(fcntl(OWN_FILE_FD, F_GETLK, &lock));
	CHECK_EQ(lock.l_type, F_RDLCK);
	CHECK_EQ(lock.l_pid, getppid());
}

TEST_IN_MODES(a_posix_lock_on_the_programs_own_file_survives_its_exec)
{
	if (!exec_stage()) {
		CHECK_OK(dup2(open("/proc/self/exe", O_RDONLY), OWN_FILE_FD));
		CHECK_OK(fcntl(OWN_FILE_FD, F_SETLK, &(struct flock){ .l_type = F_RDLCK }));
	}
	finish(start_fork(expect_parents_lock));
	expect_hook_if_any();
	if (!exec_stage())
		exec_next_stage();
}

static void expect_no_child(void)
{
	sigset_t pending;

	CHECK(waitpid(-1, NULL, __WALL | WNOHANG) == -1 && errno == ECHILD);
	CHECK(!sigpending(&pending) && sigisemptyset(&pending));
}

static void block_sigchld(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	CHECK_OK(sigprocmask(SIG_BLOCK, &set, NULL));
}

TEST_IN_MODES(an_exec_leaves_no_child_or_descriptor_whether_or_not_it_fails)
{
	char count[16];

	block_sigchld();
	expect_no_child();
	expect_hook_if_any();
	snprintf(count, sizeof(count), "%d", count_descriptors());
	setenv("DESCRIPTORS", count, false);

	close(creat(SCRATCH "/not-a-program", 0755));
	CHECK(execl(SCRATCH "/not-a-program", "x", NULL) == -1 && errno == ENOEXEC);
	expect_no_child();
	CHECK_EQ(count_descriptors(), strtol(getenv("DESCRIPTORS") ?: "", NULL, 10));
	if (exec_stage() == 0)
		exec_next_stage();
	if (exec_stage() == 1)
		finish_thread(start_thread(exec_next_stage));
}

/* A helper that was orphaned instead of reaped would come to us. */
TEST_IN_MODES(a_subreaper_inherits_nothing_from_its_childs_exec)
{
	CHECK_OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	for (int round = 0; round < ROUNDS; round++) {
		finish(spawn());
		expect_no_child();
	}
}

TEST_IN_MODES(dlopen_raises_no_sigchld_and_leaves_no_child_or_descriptor)
{
	int descriptors = count_descriptors();
	void *plugin;

	block_sigchld();
	plugin = dlopen("$ORIGIN/fixtures/plugin.so", RTLD_NOW);
	CHECK(plugin);
	CHECK_EQ(((long (*)(void))dlsym(plugin, "ask"))(), is_hooked() ? 42 : -ENOSYS);
	expect_no_child();
	CHECK_EQ(count_descriptors(), descriptors);
}

static void expect_to_be_init(void)
{
	CHECK_EQ(sys(SYS_getpid), 1);
}

TEST_IN_MODES(without_proc_a_dlopen_leaves_a_new_pid_namespace_empty)
{
	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL))
		skip("mount namespaces are not available");
	CHECK_OK(mount("none", "/proc", "tmpfs", 0, NULL));
	CHECK_OK(unshare(CLONE_NEWPID));
	CHECK(dlopen("libm.so.6", RTLD_NOW));
	finish(start_fork(expect_to_be_init));
}

#define MARKER 100

static volatile bool is_loaded;

static void close_while_helper_runs(void)
{
	char path[64], text[32] = "";

	snprintf(path, sizeof(path), "/proc/self/task/%d/children", getpid());
	while (!is_loaded && !*text) {
		int list = open(path, O_RDONLY);

		sys(SYS_read, list, text, sizeof(text) - 1);
		close(list);
	}
	CHECK_OK(close(MARKER));
	CHECK(!has_descriptor(strtol(text, NULL, 10), MARKER));
}

TEST_IN_MODES(a_descriptor_that_is_closed_during_a_dlopen_is_gone)
{
	pthread_t closer;

	CHECK_OK(dup2(STDERR_FILENO, MARKER));
	closer = start_thread(close_while_helper_runs);
	CHECK(dlopen("libm.so.6", RTLD_NOW));
	is_loaded = true;
	finish_thread(closer);
}
