// SPDX-License-Identifier: MIT
/* Steps on the process as a whole: its privileges, its threads, new images and its end. */
#include <dirent.h>
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <spawn.h>
#include <sys/prctl.h>

#include "program.h"

#define NOBODY 65534
#define SELF "/proc/self/exe"

static long drop_capability(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[2] = { 0 };

	MUST(syscall(SYS_capget, &header, sets));
	sets[0].permitted &= ~(1U << CAP_SYS_BOOT);
	sets[0].effective = sets[0].permitted;
	return syscall(SYS_capset, &header, sets);
}

static long enter_own_mount_namespace(void)
{
	int here = MUST(open(".", O_PATH)), namespace = open("/proc/self/ns/mnt", O_RDONLY);
	int result = setns(namespace, CLONE_NEWNS), saved_errno = errno;

	MUST(fchdir(here));
	close(here);
	close(namespace);
	errno = saved_errno;
	return result;
}

/* These act on one thread, or need there to be only one. */
static long change_this_thread(const struct step *step)
{
	stop_worker();
	if (has(step, "capset"))
		return drop_capability();
	if (has(step, "keep-caps"))
		return prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0);
	if (has(step, "no-new-privs"))
		return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	if (has(step, "bounding-set"))
		return prctl(PR_CAPBSET_DROP, CAP_SYS_TIME, 0, 0, 0);
	if (has(step, "syscall-setresgid"))
		return syscall(SYS_setresgid, 1000, 1000, 1000);
	if (has(step, "setns"))
		return enter_own_mount_namespace();
	if (has(step, "unshare-files"))
		return unshare(CLONE_FILES);
	/* This does nothing, but fails if there is a second thread. */
	return unshare(CLONE_THREAD);
}

/* privilege HOW */
bool do_privilege(const struct step *step)
{
	long result;

	if (has(step, "setuid"))
		result = setuid(NOBODY);
	else if (has(step, "setresuid"))
		result = setresuid(NOBODY, NOBODY, NOBODY);
	else if (has(step, "setgid"))
		result = setgid(NOBODY);
	else if (has(step, "setgroups"))
		result = setgroups(1, &(gid_t){ NOBODY });
	else
		result = change_this_thread(step);
	observe_result("result", result < 0 ? -errno : result);
	return do_threads(step);
}

/* Returns a digest of a thread's privileges, or 0 if it has gone. */
static uint32_t read_privileges(long id, bool *is_flusher)
{
	static const char *const keys[] = { "\nUid:",	 "\nGid:",    "\nGroups:",    "\nCapPrm:",
					    "\nCapEff:", "\nCapBnd:", "\nNoNewPrivs:" };
	char path[64], status[8192] = "";
	uint32_t hash = 1;
	long fd;

	snprintf(path, sizeof(path), "/proc/self/task/%ld/status", id);
	fd = sys(SYS_openat, AT_FDCWD, path, O_RDONLY);
	sys(SYS_read, fd, status, sizeof(status) - 1);
	sys(SYS_close, fd);
	*is_flusher = strstr(status, "Name:\tbysyscall-io\n");
	/* io_uring's threads keep the privileges that they were made with. */
	if (strstr(status, "Name:\tiou-"))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		const char *line = strstr(status, keys[i]);

		if (!line)
			return 0;
		hash = hash * 31 + digest(line, (long)strcspn(line + 1, "\n") + 1);
	}
	return hash;
}

/* Counts the threads that the program did not make, and those whose privileges are not ours. */
bool do_threads(const struct step *step UNUSED)
{
	long fd = MUST(sys(SYS_openat, AT_FDCWD, "/proc/self/task", O_RDONLY)), size;
	long deadline = milliseconds() + state->patience / 4;
	_Alignas(struct dirent64) char entries[4096] = "";
	int flushers = 0, strangers = 0, unlike = 0;
	bool is_flusher;
	uint32_t ours = read_privileges(sys(SYS_gettid), &is_flusher);

	size = MUST(sys(SYS_getdents64, fd, entries, sizeof(entries)));
	sys(SYS_close, fd);
	for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
		long id = strtol(((struct dirent64 *)(entries + at))->d_name, NULL, 10);
		bool is_ours = id == sys(SYS_getpid) || id == worker_id;
		uint32_t theirs = read_privileges(id, &is_flusher);

		unlike += theirs && theirs != ours;
		/* A new thread has yet to name itself. */
		while (theirs && !is_ours && !is_flusher && milliseconds() < deadline) {
			sys(SYS_sched_yield);
			theirs = read_privileges(id, &is_flusher);
		}
		flushers += theirs && is_flusher;
		strangers += theirs && !is_flusher && !is_ours;
	}
	observe(" privileges=%x unlike=%d flushers=%d strangers=%d", ours, unlike, flushers,
		strangers);
	return true;
}

/* spawn [posix_spawn|vfork|system] */
bool do_spawn(const struct step *step)
{
	char *arguments[] = { "true", NULL };
	pid_t child = -1;
	int status = 0;

	if (has(step, "system")) {
		observe(" status=%x", system("exit 3"));
		return true;
	}
	if (has(step, "posix_spawn")) {
		MUST(-posix_spawnp(&child, arguments[0], NULL, NULL, arguments, environ));
	} else if (!(child = vfork())) { /* NOLINT(bugprone-assignment-in-if-condition) */
		execvp(arguments[0], arguments);
		_exit(EXIT_FAILURE);
	}
	MUST(waitpid(child, &status, 0));
	observe(" status=%x", status);
	return true;
}

/* exec [execl|syscall]: the new image goes on with the next step. */
bool do_exec(const struct step *step)
{
	char *arguments[] = { "program", NULL };

	if (has(step, "execl"))
		return MUST(execl(SELF, arguments[0], NULL));
	if (has(step, "syscall"))
		return MUST(syscall(SYS_execve, SELF, arguments, environ));
	return MUST(execve(SELF, arguments, environ));
}

/* end [_exit|quick_exit|kill] */
bool do_end(const struct step *step)
{
	stop_counting();
	if (has(step, "kill"))
		sys(SYS_kill, sys(SYS_getpid), SIGKILL);
	if (has(step, "_exit"))
		_exit(EXIT_SUCCESS);
	if (has(step, "quick_exit"))
		quick_exit(EXIT_SUCCESS);
	exit(EXIT_SUCCESS);
}
